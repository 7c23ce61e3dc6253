//! Sending a release, a rollback, a run or a restart so that it is safe to send again.

use serde_json::Value;

use crate::api::{Options, Order, Release, ReleaseStatus, Request, WithSpec};
use crate::cli::answer::Answer;
use crate::cli::args::AuthorFlags;
use crate::cli::failure::{Hint, Outcome};
use crate::cli::files::Spec;
use crate::cli::session::{Session, shell};
use crate::model::Author;

pub struct Submission {
    /// With an id, a request whose answer was lost can be sent again and start nothing more.
    request_id: String,
    is_made_up: bool,
    author: Author,
    order: Order,
}

impl Submission {
    pub async fn new(
        session: &Session<'_>,
        request_id: Option<&str>,
        author: &AuthorFlags,
    ) -> Self {
        let made_up = || format!("cli-{:016x}", fastrand::u64(..));
        Self {
            request_id: request_id.map_or_else(made_up, str::to_owned),
            is_made_up: request_id.is_none(),
            author: session.author(author).await,
            order: Order::default(),
        }
    }

    pub fn in_order(self, order: Order) -> Self {
        Self { order, ..self }
    }

    pub fn way_back(&self) -> Hint {
        let purpose = "To follow it without starting another, repeat this command with";
        (purpose, shell(["--request-id", &self.request_id]))
    }

    /// Sends the release that has this `number` in its file.
    pub async fn release(
        &self,
        session: &Session<'_>,
        spec: &Spec,
        number: usize,
    ) -> Outcome<Answer<ReleaseStatus>> {
        let request = WithSpec::with(spec.value(), self.options(session, "release", number));
        let request = Release(WithSpec { order: self.order.clone(), ..request });
        self.send(session, &request).await.map_err(|it| spec.add_origin(it))
    }

    /// The options for a request that is about to be sent. A file may hold several releases, so
    /// `number`, which starts at 1, gives each its own request id. This also sets what the user is
    /// told if the answer never comes.
    pub fn options(&self, session: &Session, what: &str, number: usize) -> Options {
        let id = &self.request_id;
        session.if_cut_off(format!("The {what} may have been accepted."), vec![self.way_back()]);
        let request_id = Some(if number == 1 { id.clone() } else { format!("{id}/{number}") });
        Options { request_id, author: self.author.clone(), ..Options::default() }
    }

    /// Sends a request that has these options. An id that the command has made up is known only if
    /// the command itself had to send it again, which to the user is no replay.
    pub async fn send(
        &self,
        session: &Session<'_>,
        request: &impl Request<Answer = ReleaseStatus>,
    ) -> Outcome<Answer<ReleaseStatus>> {
        let mut status = session.ask(request).await?;
        if let (true, Value::Object(keys)) = (self.is_made_up, &mut status.json) {
            keys.remove("Replayed");
            status.read.replayed = false;
        }
        Ok(status)
    }
}
