//! Posts a regression on a default branch to the operator's webhook. The queue retries a post that fails.

use std::time::Duration;

use compare::{Comparison, Filter, Verdict, words};
use graphile_worker::{IntoTaskHandlerResult, TaskHandler, WorkerContext};
use reqwest::{Client, Url};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::service::comparison::{self, Base};
use crate::service::progress::Waiter;
use crate::service::store::{CommitStatus, NOTIFY_TASK, Project, Store, blocking};

const KERNELS_LISTED: usize = 10;

#[derive(Clone, Debug, clap::Args)]
#[group(id = "webhook")]
pub struct Settings {
    /// Post each regression on a default branch here, as Slack's incoming webhooks take it.
    /// Give it to servers and workers alike.
    #[arg(long, env = "WAVEGAUGE_WEBHOOK_URL", value_name = "URL", hide_env_values = true)]
    webhook_url: Option<String>,
    /// Where users reach the dashboard, for the webhook's link.
    #[arg(long, env = "WAVEGAUGE_PUBLIC_URL", value_name = "URL")]
    public_url: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Webhook {
    store: Store,
    client: Client,
    url: Url,
    dashboard: Option<Url>,
}

#[derive(Deserialize, Serialize)]
pub(super) struct Notify {
    commit: i64,
}

impl TaskHandler for Notify {
    const IDENTIFIER: &'static str = NOTIFY_TASK;

    async fn run(self, context: WorkerContext) -> impl IntoTaskHandlerResult {
        let webhook = context.get_ext::<Webhook>().expect("the webhook was given to the queue");
        let outcome = webhook.notify(self.commit).await.map_err(|error| error.to_string());
        outcome.inspect_err(|error| {
            tracing::warn!(error, "the webhook was not told, and will be tried again")
        })
    }
}

impl Settings {
    /// The webhook, if there is one. The store then queues notices for it.
    pub fn attach(&self, store: &mut Store) -> Result<Option<Webhook>, String> {
        let parse = |flag: &str, text: &Option<String>| {
            let is_web = |url: &Url| ["http", "https"].contains(&url.scheme());
            let url = |text| {
                Url::parse(text)
                    .ok()
                    .filter(is_web)
                    .ok_or(format!("{flag} is not an http:// or https:// URL"))
            };
            text.as_deref().filter(|text| !text.is_empty()).map(url).transpose()
        };
        let dashboard = parse("--public-url", &self.public_url)?;
        let Some(url) = parse("--webhook-url", &self.webhook_url)? else { return Ok(None) };
        let client = Client::builder()
            .timeout(Duration::from_secs(20))
            .redirect(reqwest::redirect::Policy::none());
        let client = if url.scheme() == "http" { client.tls_certs_only([]) } else { client };
        let client = client.build().map_err(|error| format!("cannot use the webhook: {error}"))?;
        store.send_notices();
        Ok(Some(Webhook { store: store.clone(), client, url, dashboard }))
    }
}

impl Webhook {
    async fn notify(&self, commit: i64) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
        let Some((project, head)) = self.store.unreported_commit(commit).await? else {
            return Ok(());
        };
        // Its last shard queues the notice again.
        if self.store.summary(commit).await?.status == CommitStatus::Uploading {
            return Ok(());
        }
        let sides = comparison::sides(
            &self.store,
            Some(&project),
            Base::Found(None),
            &head,
            Waiter::none(),
        )
        .await?;
        if sides.is_pending {
            return Ok(self.store.put_off_notice(commit).await?);
        }
        let comparison = blocking(move || sides.compare(&Filter::default())).await;
        if comparison.verdict != Verdict::Regression {
            return Ok(());
        }
        let message = json!({"text": self.text(&project, &head, &comparison), "mrkdwn": false});
        let answer = self.client.post(self.url.clone()).json(&message).send().await;
        // The URL is the secret.
        match answer.map_err(reqwest::Error::without_url)?.status() {
            status if status.is_success() => Ok(self.store.mark_reported(commit).await?),
            status => Err(format!("it answered {status}").into()),
        }
    }

    fn text(&self, project: &Project, head: &str, comparison: &Comparison) -> String {
        let place = format!(
            "{} at {} on {}",
            project.name,
            words::short_commit(head),
            project.default_branch
        );
        let mut lines = vec![format!("{place}. {}.", words::headline(comparison))];
        let rows = Vec::from_iter(
            comparison.kernels.iter().filter(|row| row.fails()).take(KERNELS_LISTED),
        );
        lines.extend(rows.iter().zip(words::labels(&rows, 80)).map(|(row, name)| {
            format!(
                "• {} ({}): {}",
                words::shorten(&name, 160),
                words::build(row),
                words::changes(row)
            )
        }));
        let link = |url| {
            words::dashboard_link(Url::as_str(url), &project.name, comparison.base.as_deref(), head)
        };
        lines.extend(self.dashboard.as_ref().map(link));
        // These three are all that Slack gives a meaning to, as in a mention of the whole channel.
        let escape = |line: &String| {
            words::printable(line).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
        };
        Vec::from_iter(lines.iter().map(escape)).join("\n")
    }
}
