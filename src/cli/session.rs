//! What a command that talks to a stack has to work with, and how it lets go on Ctrl-C.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::time::Duration;

use aws_config::SdkConfig;
use serde_json::Value;
use tokio::sync::OnceCell;
use tokio::time::Instant;

use super::answer::Answer;
use super::args::{AuthorFlags, DEFAULT_STACK, Global};
use super::client::{self, Client};
use super::connection::{Bundle, Connection};
use super::failure::{Exit, Failure, Hint, Outcome};
use super::identity::{self, Identity};
use super::screen::Screen;
pub use super::view::shell;
use super::{images, version};
use crate::api::{RefusalOptions, Request, payload};
use crate::model::{Author, Code};

pub struct Session<'a> {
    pub global: &'a Global,
    pub screen: &'a Screen,
    pub sdk: SdkConfig,
    pub bundle: Option<Bundle>,
    pub client: Client,
    started: Instant,
    /// What goes on without this command, and how to get back to it.
    under_way: RefCell<Option<(String, Vec<Hint>)>>,
    /// What a file holds after the spec in hand.
    unsent: RefCell<Vec<String>>,
    identity: OnceCell<Identity>,
    /// The keys of requests that the command has filled in for the user.
    filled_in: RefCell<BTreeSet<&'static str>>,
    /// Known once the stack has refused a request.
    stack_version: OnceCell<semver::Version>,
}

#[derive(Clone, Copy)]
pub enum Asking {
    /// The request stands alone, so its failure is the command's.
    Afresh,
    /// It asks about work that has begun. If it fails, that work's outcome is unknown.
    ToFollow,
}

/// Runs `work` until it ends or the command is interrupted.
pub fn online(
    global: &Global,
    screen: &Screen,
    work: impl AsyncFnOnce(&Session) -> Outcome,
) -> Outcome {
    online_then(global, screen, work, async |_, outcome| outcome)
}

/// As [`online`], but however `work` ends, `tidy` then removes what it has left. A second Ctrl-C
/// cuts that short too.
pub fn online_then(
    global: &Global,
    screen: &Screen,
    work: impl AsyncFnOnce(&Session) -> Outcome,
    tidy: impl AsyncFnOnce(&Session, Outcome) -> Outcome,
) -> Outcome {
    block_on(async {
        let mut interrupted = Box::pin(interruption()?);
        let session = tokio::select! {
            session = Session::open(global, screen) => session?,
            () = &mut interrupted => return Err(Failure::unknown("interrupted")),
        };
        let outcome = session.attend(Box::pin(work(&session)), interrupted).await;
        session.attend(Box::pin(tidy(&session, outcome)), interruption()?).await
    })
}

pub fn block_on(work: impl Future<Output = Outcome>) -> Outcome {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(|error| Failure::usage(format!("cannot start: {error}")))?;
    let outcome = runtime.block_on(Box::pin(work));
    // A name lookup that hangs must not hold up the exit.
    runtime.shutdown_background();
    outcome
}

/// Ends at Ctrl-C, or at the SIGTERM with which CI systems cancel a job.
#[cfg(unix)]
pub fn interruption() -> Outcome<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let listen = |kind| signal(kind).map_err(|it| Failure::usage(format!("cannot start: {it}")));
    let mut interrupt = listen(SignalKind::interrupt())?;
    let mut terminate = listen(SignalKind::terminate())?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

#[cfg(not(unix))]
pub fn interruption() -> Outcome<impl Future<Output = ()>> {
    Ok(async { drop(tokio::signal::ctrl_c().await) })
}

impl<'a> Session<'a> {
    async fn open(global: &'a Global, screen: &'a Screen) -> Outcome<Self> {
        let Connection { sdk, keys, bundle } = Connection::configure(global).await?;
        if sdk.region().is_none() {
            return Err(Failure::usage("no AWS Region is set; give --region, or set AWS_REGION"));
        }
        let client = Client::new(&sdk, global);
        // Before any call, whose time limit would cut off a person who is signing in.
        keys.get().await.map_err(|why| client.lacks_keys(&why))?;
        Ok(Self {
            global,
            screen,
            sdk,
            bundle,
            client,
            started: Instant::now(),
            under_way: RefCell::default(),
            unsent: RefCell::default(),
            identity: OnceCell::new(),
            filled_in: RefCell::default(),
            stack_version: OnceCell::new(),
        })
    }

    /// Waits for `work`. If its outcome is not learned, says what goes on without this command.
    async fn attend(
        &self,
        work: impl Future<Output = Outcome>,
        interrupted: impl Future<Output = ()>,
    ) -> Outcome {
        let failure = tokio::select! {
            outcome = work => match outcome {
                Ok(()) => return Ok(()),
                Err(failure) => failure,
            },
            () = interrupted => Failure::unknown("interrupted"),
            never = self.screen.animate() => match never {},
        };
        for left in self.unsent.take() {
            self.screen.warn(&format!("{left} was left out"));
        }
        Err(match self.under_way.take() {
            Some((what, hints)) if failure.exit == Exit::Unknown => {
                Failure { message: format!("{}\n{what}", failure.message), hints, ..failure }
            }
            _ => failure,
        })
    }

    /// For a request that changes something.
    pub async fn author(&self, AuthorFlags { actor, note }: &AuthorFlags) -> Author {
        let actor = if actor.is_some() {
            actor.clone()
        } else {
            self.has_filled_in(&["Actor"]);
            identity::actor(self.identity().await)
        };
        Author { actor, note: note.clone() }
    }

    pub async fn identity(&self) -> &Identity {
        self.identity.get_or_init(|| identity::of_credentials(&self.sdk)).await
    }

    /// Whether a refusal has shown the stack to be too old for this action or key.
    pub fn stack_lacks(&self, word: &str) -> bool {
        self.stack_version.get().is_some_and(|stack| version::lacks(stack, word))
    }

    /// An older stack is not sent these keys.
    pub fn has_filled_in(&self, keys: &[&'static str]) {
        self.filled_in.borrow_mut().extend(keys);
    }

    pub async fn ask<R: Request>(&self, request: &R) -> Outcome<Answer<R::Answer>> {
        self.send(request, Asking::Afresh).await
    }

    pub async fn look<R: Request>(&self, request: &R) -> Outcome<Answer<R::Answer>> {
        self.send(request, Asking::ToFollow).await
    }

    pub async fn send<R: Request>(
        &self,
        request: &R,
        asking: Asking,
    ) -> Outcome<Answer<R::Answer>> {
        let patience = match asking {
            Asking::Afresh => client::BRIEFLY,
            Asking::ToFollow => client::PATIENTLY,
        };
        let mut request = payload(request);
        if R::ACTION.may_list_problems() {
            request[RefusalOptions::KEY] = true.into();
        }
        let answer = if R::ACTION.may_ask_about_images() {
            images::send(request, self.bundle.as_ref(), async |it| self.deliver(it, patience).await)
                .await
        } else {
            self.deliver(request, patience).await
        };
        match (answer.and_then(Answer::new), asking) {
            (Ok(answer), _) => Ok(answer),
            (Err(failure), Asking::Afresh) => Err(failure),
            (Err(failure), Asking::ToFollow) => Err(failure.while_following()),
        }
    }

    /// An older stack must not refuse a key that the user never gave. Its version is asked for only
    /// after a refusal, so that the usual request takes one call.
    async fn deliver(&self, mut request: Value, patience: Duration) -> Outcome<Value> {
        let notice = |it: &Failure| self.screen.warn(&format!("{}; trying again", it.message));
        loop {
            let answer = client::persist(patience, || self.client.invoke(&request), notice).await;
            if !answer.as_ref().is_err_and(|failure| failure.code == Some(Code::InvalidSpec)) {
                return answer;
            }
            let stack =
                self.stack_version.get_or_try_init(|| version::of_stack(&self.client)).await;
            let Ok(stack) = stack else { return answer };
            let is_narrowed = version::narrow(stack, &mut request);
            if is_narrowed {
                self.screen.warn(&format!(
                    "a stack of version {stack} is sent only the named services, with no After \
                     and no Publish; its steps run like the first of them"
                ));
            }
            if !version::spare(stack, &mut request, &self.filled_in.borrow()) && !is_narrowed {
                return answer.map_err(|failure| self.minding_versions(failure, &request, stack));
            }
        }
    }

    /// Adds to a refusal that the stack is older than this command, if it is.
    fn minding_versions(
        &self,
        failure: Failure,
        request: &Value,
        stack: &semver::Version,
    ) -> Failure {
        if *stack >= version::of_command() {
            return failure;
        }
        Failure { remark: Some(version::remark(request, stack)), ..failure }
            .with_hints([("To upgrade the stack", self.command(&["install"]))])
    }

    /// Waits between two looks. It never grows, since a pipeline waits this long after the work's
    /// end.
    pub async fn pause(&self) {
        tokio::time::sleep(Duration::from_secs(1)).await;
    }

    /// As [`Self::pause`], after so many `looks` at a release. One that has nothing to do ends within
    /// moments, and a file may have a hundred.
    pub async fn pause_after(&self, looks: u32) {
        tokio::time::sleep(Duration::from_millis(250) * (looks + 1).min(4)).await;
    }

    pub fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    /// Sets what to say if the command ends without learning the outcome.
    pub fn if_cut_off(&self, what: String, hints: Vec<Hint>) {
        self.under_way.replace(Some((what, hints)));
    }

    /// Sets what to name as left out if the command goes no further.
    pub fn still_to_come(&self, rest: impl IntoIterator<Item = impl ToString>) {
        self.unsent.replace(rest.into_iter().map(|it| it.to_string()).collect());
    }

    pub fn settle(&self) {
        self.under_way.take();
    }

    /// A gatepost command to copy, which reaches the same stack as this one.
    pub fn command(&self, words: &[&str]) -> String {
        let stack = Some(&self.global.stack).filter(|stack| *stack != DEFAULT_STACK);
        let stack = stack.into_iter().flat_map(|name| ["--stack", name]);
        let grant = self.global.grant.iter().flat_map(|name| ["--grant", name]);
        shell(
            ["gatepost"]
                .iter()
                .chain(words)
                .copied()
                .chain(stack)
                .chain(grant)
                .chain(self.account_flags()),
        )
    }

    /// A command of the AWS CLI to copy, which reaches the same account as this one.
    pub fn aws_command(&self, words: &[&str]) -> String {
        shell(["aws"].iter().chain(words).copied().chain(self.account_flags()))
    }

    fn account_flags(&self) -> impl Iterator<Item = &str> {
        let Global { profile, region, endpoint_url, .. } = self.global;
        let options =
            [("--profile", profile), ("--region", region), ("--endpoint-url", endpoint_url)];
        options.into_iter().filter_map(|(flag, value)| Some([flag, value.as_deref()?])).flatten()
    }
}
