//! The service's routes, as a client calls them. Each call can be repeated safely, so each is retried.

use std::error::Error;
use std::time::{Duration, Instant};

use backon::{BackoffBuilder, ExponentialBuilder};
use compare::{Filter, Format, VERDICT_HEADER, Verdict, words};
use model::{Files, Profile, StoredBuild};
use reqwest::blocking::{Client, RequestBuilder, multipart};
use reqwest::header::{CONTENT_TYPE, HeaderMap, LOCATION, RETRY_AFTER};
use reqwest::{Method, StatusCode, Url, redirect};
use serde::de::DeserializeOwned;
use serde_json::json;

use super::{Commit, Failure, Result, Status};

/// The longest `wait` that the service takes.
const LONGEST_WAIT: u64 = 300;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
pub struct ServiceFlags {
    /// Where the service is.
    #[arg(long, env = "WAVEGAUGE_URL", default_value = "http://127.0.0.1:8080")]
    url: String,
    /// The project, which comes into being with its first upload.
    #[arg(long, env = "WAVEGAUGE_PROJECT", value_name = "NAME")]
    project: Option<String>,
    /// The project's token. The variable keeps it out of the process list.
    #[arg(long, env = "WAVEGAUGE_TOKEN", hide_env_values = true)]
    token: Option<String>,
    /// How often to repeat a request that the service could not take, with pauses that double.
    #[arg(long, value_name = "N", default_value_t = 6)]
    retries: u32,
}

pub struct Service {
    client: Client,
    url: Url,
    project: String,
    token: Option<String>,
    retries: u32,
}

/// How a build is to be posted.
pub struct Plan<'a> {
    pub shard: &'a str,
    pub shards: u32,
    pub partial: bool,
    pub variant: Option<&'a str>,
    /// The policy's file, and its `[baseline] sources`.
    pub policy: &'a [u8],
    pub sources: &'a [String],
}

/// One attempt at posting a shard of a commit.
pub struct Run {
    pub(super) commit: String,
    shard: String,
    pub(super) id: String,
}

/// What to compare, and by what.
pub struct Request<'a> {
    pub base: Option<&'a str>,
    pub head: &'a str,
    pub into: Option<&'a str>,
    /// Empty for the one that the head was submitted with.
    pub policy: &'a [u8],
    /// None for the project's.
    pub profile: Option<&'a Profile>,
    pub filter: &'a Filter,
}

pub(super) struct Answer {
    pub status: StatusCode,
    headers: HeaderMap,
    pub body: String,
}

pub(super) fn client(url: &Url, timeout: Duration) -> reqwest::Result<Client> {
    let builder = Client::builder()
        .user_agent(concat!("wavegauge/", env!("CARGO_PKG_VERSION")))
        // A redirect turns an upload into a GET, whose success would be taken for the upload's.
        .redirect(redirect::Policy::none())
        .connect_timeout(Duration::from_secs(10))
        .timeout(timeout);
    // Plain http needs no certificates, and a slim image has none.
    if url.scheme() == "http" { builder.tls_certs_only([]) } else { builder }.build()
}

impl Service {
    pub fn new(flags: &ServiceFlags) -> Result<Self> {
        let url =
            Url::parse(&flags.url).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        let url = url.ok_or_else(|| {
            Failure::bad_input(format!("'{}' is not an http:// or https:// URL", flags.url))
        })?;
        let project = flags.project.clone().filter(|name| !name.is_empty());
        let project = project.ok_or_else(|| {
            Failure::bad_input("name the project with --project or WAVEGAUGE_PROJECT")
        })?;
        let client = client(&url, Duration::from_secs(LONGEST_WAIT + 60))
            .map_err(|error| Failure::bad_input(causes(&error)))?;
        // CI systems set a secret that a job may not see to the empty string.
        let token =
            flags.token.as_ref().map(|token| token.trim().to_owned()).filter(|t| !t.is_empty());
        Ok(Self { client, url, project, token, retries: flags.retries })
    }

    /// Records the commit, which stays incomplete until this run and the other shards have finished.
    pub fn begin(&self, commit: &Commit, plan: &Plan<'_>, files: &Files) -> Result<Run> {
        let mut random = [0; 16];
        getrandom::fill(&mut random).map_err(Failure::bad_input)?;
        let run = Run {
            commit: commit.id.clone(),
            shard: plan.shard.to_owned(),
            id: hex::encode(random),
        };
        let put =
            |facts| self.send(|| self.request(Method::PUT, &["commits", &commit.id]).json(&facts));
        let mut facts = json!(commit);
        facts["shards"] = json!(plan.shards);
        facts["policy"] = json!(model::text::decode(plan.policy));
        facts["partial"] = json!(plan.partial);
        facts["begin"] =
            json!({"shard": run.shard, "run": run.id, "variant": plan.variant, "files": files});
        put(facts)?;

        // Only now is it settled which branch is the project's default.
        let project: serde_json::Value =
            self.json(self.send(|| self.request(Method::GET, &[]))?)?;
        let default_branch = project["default_branch"].as_str().unwrap_or_default();
        put(json!(commit.lineage(default_branch, plan.sources)))?;
        Ok(run)
    }

    /// It becomes the project's if the run's commit is on the default branch, and else that commit's alone.
    pub fn put_profile(&self, run: &Run, profile: &Profile) -> Result<()> {
        let request = || self.request(Method::PUT, &["profile"]).query(&[("commit", &run.commit)]);
        self.send(|| request().json(profile)).map(drop)
    }

    /// A commit's results, after up to `wait` seconds for its uploads and jobs to finish.
    pub fn stored_build(&self, commit: &str, wait: u64) -> Result<StoredBuild> {
        let request = || self.request(Method::GET, &["commits", commit, "build"]);
        self.json(self.send(|| request().query(&[("wait", wait.min(LONGEST_WAIT))]))?)
    }

    /// The comparison's page in the dashboard.
    pub fn link(&self, request: &Request<'_>) -> String {
        let mut root = self.url.clone();
        // Anyone who can see the pull request sees the link.
        let _ = (root.set_username(""), root.set_password(None), root.set_query(None));
        words::dashboard_link(root.as_str(), &self.project, request.base, request.head)
    }

    /// Corrects what the run said that it had found.
    pub fn amend(&self, run: &Run, files: &Files) -> Result<()> {
        let facts = json!({"begin": {"shard": run.shard, "run": run.id, "files": files}});
        self.send(|| self.request(Method::PUT, &["commits", &run.commit]).json(&facts)).map(drop)
    }

    pub fn complete(&self, run: &Run) -> Result<()> {
        let request = || self.request(Method::POST, &["commits", &run.commit, "complete"]);
        let answer = self.send(|| request().query(&[("shard", &run.shard), ("run", &run.id)]))?;
        // Whatever else answers 200 to everything must not pass for the service.
        let commit: serde_json::Value = self.json(answer)?;
        match commit["completed_shards"].is_array() {
            true => Ok(()),
            false => Err(self.unreachable("its answer is not a commit")),
        }
    }

    /// The verdict and the report, after up to `wait` seconds for uploads and jobs to finish.
    pub fn compare(
        &self,
        request: &Request<'_>,
        format: Format,
        mut wait: u64,
    ) -> Result<(Verdict, String)> {
        loop {
            let started = Instant::now();
            let this_wait = wait.min(LONGEST_WAIT);
            let answer = self.send(|| {
                let post = (self.request(Method::POST, &["compare"]))
                    .query(&[
                        ("base", request.base),
                        ("head", Some(request.head)),
                        ("into", request.into),
                    ])
                    .query(&[("wait", this_wait)])
                    .query(&[("format", format)])
                    .query(request.filter);
                let policy = request.policy.to_vec();
                let Some(profile) = request.profile else {
                    return post.header(CONTENT_TYPE, "application/toml").body(policy);
                };
                let parts =
                    [policy, json!(profile).to_string().into_bytes()].map(multipart::Part::bytes);
                post.multipart(
                    parts
                        .into_iter()
                        .fold(multipart::Form::new(), |form, part| form.part("file", part)),
                )
            })?;
            let verdict = (answer.header(VERDICT_HEADER))
                .and_then(|name| serde_json::from_value(name.into()).ok())
                .ok_or_else(|| self.unreachable("its answer has no verdict"))?;
            wait -= this_wait;
            // An answer that came early is final. One that took the whole wait had work left.
            if wait == 0 || started.elapsed().as_secs() < this_wait {
                return Ok((verdict, answer.body));
            }
        }
    }

    pub(super) fn request(&self, method: Method, route: &[&str]) -> RequestBuilder {
        let mut url = self.url.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(["v1", "projects", &self.project]).extend(route);
        }
        let request = self.client.request(method, url);
        match &self.token {
            Some(token) => request.bearer_auth(token),
            None => request,
        }
    }

    pub(super) fn send(&self, request: impl Fn() -> RequestBuilder) -> Result<Answer> {
        // The pauses alone are backon's: its blocking retry cannot obey a Retry-After.
        let mut pauses = ExponentialBuilder::new()
            .with_min_delay(FIRST_PAUSE)
            .with_max_delay(LONGEST_PAUSE)
            .with_max_times(self.retries as usize)
            .build();
        loop {
            let (trouble, asked_pause) = match Answer::fetch(request()) {
                Err(error) if error.is_builder() => return Err(Failure::bad_input(causes(&error))),
                Err(error) => (causes(&error.without_url()), None),
                Ok(answer) if answer.is_transient() => {
                    let seconds = answer.header(RETRY_AFTER.as_str()).and_then(|s| s.parse().ok());
                    (answer.problem(), seconds.map(Duration::from_secs))
                }
                Ok(answer) => return self.accept(answer),
            };
            let pause = pauses.next().ok_or_else(|| self.unreachable(&trouble))?;
            std::thread::sleep(asked_pause.unwrap_or(pause).min(LONGEST_PAUSE));
        }
    }

    pub(super) fn json<T: DeserializeOwned>(&self, answer: Answer) -> Result<T> {
        serde_json::from_str(&answer.body).map_err(|error| {
            self.unreachable(&format!("its answer is not what was asked for: {error}"))
        })
    }

    fn accept(&self, answer: Answer) -> Result<Answer> {
        if answer.is_from_an_older_service() {
            Err(Failure::bad_input(format!(
                "the service is older than this wavegauge, {}: upgrade it, or install its version here. It answered {}",
                env!("CARGO_PKG_VERSION"),
                answer.problem()
            )))
        } else if answer.status.is_client_error() {
            let needs_token = answer.status == StatusCode::UNAUTHORIZED && self.token.is_none();
            let hint = if needs_token { " (set WAVEGAUGE_TOKEN)" } else { "" };
            Err(Failure::bad_input(format!("the service answered {}{hint}", answer.problem())))
        } else if answer.status.is_server_error() {
            Err(Failure {
                status: Status::Unreachable,
                message: format!("the service answered {}", answer.problem()),
            })
        } else if !answer.status.is_success() {
            let place = answer.header(LOCATION.as_str()).unwrap_or("elsewhere");
            Err(self.unreachable(&format!("it redirects to {place}")))
        } else if answer.header(CONTENT_TYPE.as_str()).is_some_and(|t| t.starts_with("text/html")) {
            Err(self.unreachable("a web page answered in its place, such as a proxy's login"))
        } else {
            Ok(answer)
        }
    }

    fn unreachable(&self, why: &str) -> Failure {
        let origin = self.url.origin().ascii_serialization();
        Failure {
            status: Status::Unreachable,
            message: format!("cannot reach the service at {origin}: {why}"),
        }
    }
}

impl Answer {
    pub fn fetch(request: RequestBuilder) -> reqwest::Result<Self> {
        let response = request.send()?;
        let status = response.status();
        let headers = response.headers().clone();
        Ok(Self { status, headers, body: response.text()? })
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// A service refuses the routes, parameters and fields that it does not know.
    fn is_from_an_older_service(&self) -> bool {
        const REFUSALS: [&str; 3] =
            ["there is no such route", "there is no parameter", ": unknown field `"];
        let problem = self.problem();
        self.status.is_client_error() && REFUSALS.iter().any(|refusal| problem.contains(refusal))
    }

    fn is_transient(&self) -> bool {
        (self.status.is_server_error() && self.status != StatusCode::INSUFFICIENT_STORAGE)
            || [StatusCode::REQUEST_TIMEOUT, StatusCode::TOO_MANY_REQUESTS].contains(&self.status)
    }

    /// The status, and the `detail` of an RFC 9457 body.
    fn problem(&self) -> String {
        let body: serde_json::Value = serde_json::from_str(&self.body).unwrap_or_default();
        match body["detail"].as_str() {
            Some(detail) => format!("{}: {detail}", self.status),
            None => self.status.to_string(),
        }
    }
}

/// reqwest's own message is "error sending request"; the cause is further down the chain.
pub(super) fn causes(error: &(dyn Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |&error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
