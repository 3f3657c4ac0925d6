//! `wavegauge token`: makes, lists and revokes tokens, straight in the database.

use std::io::Write;

use comfy_table::{Table, presets};

use super::database::{DatabaseFlags, Role};
use super::{Failure, Outcome, Status};
use crate::service::Service;
use crate::service::store::{Scope, Store};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    database: DatabaseFlags,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Make a token and print it. From the first one on, the service needs tokens.
    Create {
        /// The project, which comes into being if need be.
        #[arg(long, value_name = "NAME")]
        project: String,
        #[arg(long)]
        scope: Scope,
        /// A note of what the token is for.
        #[arg(long, value_name = "TEXT")]
        label: Option<String>,
    },
    /// List tokens. Their secrets are not stored.
    List {
        /// Only this project's.
        #[arg(long, value_name = "NAME")]
        project: Option<String>,
    },
    /// Make a token useless, at once.
    Revoke {
        /// As `token list` shows it.
        id: i64,
    },
}

pub fn run(arguments: Arguments) -> Outcome {
    arguments.database.administer(Role::Admin, async |Service { store, .. }| {
        let output = match arguments.action {
            Action::Create { project, scope, label } => {
                let (id, secret) = store.create_token(&project, scope, label.as_deref()).await?;
                eprintln!("Made token {id} for {project}. It cannot be shown again.");
                secret
            }
            Action::List { project } => listing(store, project.as_deref()).await?,
            Action::Revoke { id } => {
                store.revoke_token(id).await.map(|()| format!("Revoked token {id}."))?
            }
        };
        writeln!(std::io::stdout(), "{output}").map_err(Failure::bad_input)?;
        Ok(Status::Success)
    })
}

async fn listing(store: &Store, project: Option<&str>) -> Result<String, Failure> {
    let mut table = Table::new();
    table.load_style(presets::NOTHING);
    table.set_header(["ID", "PROJECT", "SCOPE", "CREATED", "REVOKED", "LABEL"]);
    for token in store.tokens(project).await? {
        table.add_row([
            token.id.to_string(),
            token.project,
            format!("{:?}", token.scope).to_lowercase(),
            token.created_at.date_naive().to_string(),
            token.revoked_at.map_or("-".into(), |time| time.date_naive().to_string()),
            token.label.unwrap_or_default(),
        ]);
    }
    Ok(table.trim_fmt())
}
