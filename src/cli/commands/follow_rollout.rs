//! Following a change to a daemon or a fleet to its end.

use serde_json::{Value, json};

use crate::cli::answers::{Answer, Rollout};
use crate::cli::failure::{Failure, Hint, Outcome};
use crate::cli::files::{Kind, Target};
use crate::cli::session::Session;
use crate::cli::view::{self, rollout};
use crate::ports::{Clock, SystemClock};

#[derive(Debug, PartialEq, Eq)]
enum Progress {
    Moving,
    Done,
    Failed,
    /// A later put or delete has taken this change's place.
    Replaced,
}

/// `first` is the change to follow. If it is a deletion, the end is that there is nothing left.
pub async fn follow(session: &Session<'_>, target: &Target, first: Answer<Rollout>) -> Outcome {
    let screen = session.screen;
    session.if_cut_off(format!("The change to {target} goes on."), vec![way_back(session, target)]);
    let (generation, deleting) = (first.generation, first.state == "DELETING");
    let (mut latest, mut told) = (Some(first), Vec::new());
    let progress = loop {
        let seen = latest.as_ref().map(|it| (it.generation, it.state.as_str()));
        let progress = judge(generation, deleting, seen);
        if let (Some(status), false) = (&latest, progress == Progress::Replaced) {
            screen.show(rollout::progress(status, SystemClock.now()));
            let facts = rollout::facts(status);
            let news = facts.iter().filter(|fact| !screen.is_live() && !told.contains(*fact));
            screen.say(news.map(|news| view::event(session.elapsed(), news)));
            told = facts;
        }
        if progress != Progress::Moving {
            break progress;
        }
        session.pause().await;
        latest = find(target, async |request| session.look(request).await).await?;
    };
    session.settle();
    screen.show(Vec::new());
    let last = match &latest {
        Some(status) if screen.is_live() => rollout::progress(status, SystemClock.now()),
        Some(_) => Vec::new(),
        None => vec![view::event(session.elapsed(), "it has been deleted")],
    };
    screen.answer(latest.as_ref().map_or(&json!({}), |status| &status.json), last);
    match (progress, latest) {
        (Progress::Done, _) => Ok(()),
        (Progress::Failed, Some(status)) => {
            Err(Failure::failed(format!("{target} is {}\n{}", status.state, status.summary)))
        }
        _ => Err(Failure::failed(format!("a later change to {target} took the place of this one"))),
    }
}

/// `seen` is the generation and state, unless the daemon or fleet has gone.
fn judge(generation: u64, deleting: bool, seen: Option<(u64, &str)>) -> Progress {
    match seen {
        None if deleting => Progress::Done,
        Some((_, "DELETING")) if deleting => Progress::Moving,
        Some((same, state)) if same == generation => match state {
            "ROLLING_OUT" | "APPLYING" => Progress::Moving,
            // The rollout has ended well, though some host has a problem of its own.
            "STEADY" | "DEGRADED" => Progress::Done,
            "DELETING" => Progress::Replaced,
            _ => Progress::Failed,
        },
        _ => Progress::Replaced,
    }
}

/// The status of `target`, if there is such a thing.
pub async fn find(
    target: &Target,
    ask: impl AsyncFn(&Value) -> Outcome<Answer<Value>>,
) -> Outcome<Option<Answer<Rollout>>> {
    let Target { kind, cluster, name } = target;
    let found = if *kind == Kind::Fleet {
        let answer = ask(&json!({"Action": "GetCluster", "Cluster": cluster})).await?;
        let mut fleets = answer["Fleets"].as_array().into_iter().flatten();
        fleets.find(|fleet| fleet["AutoScalingGroup"] == *name).cloned()
    } else {
        match ask(&json!({"Action": "GetDaemon", "Cluster": cluster, "Name": name})).await {
            Err(failure) if failure.is_not_found() => None,
            answer => Some(answer?.json),
        }
    };
    found.map(Answer::new).transpose()
}

pub fn way_back(session: &Session, Target { kind, cluster, name }: &Target) -> Hint {
    if *kind == Kind::Fleet {
        return ("To see it", session.command(&["status", "--cluster", cluster]));
    }
    let words = ["status", "--cluster", cluster, "--daemon", name, "--follow"];
    ("To follow it", session.command(&words))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_change_that_was_made_can_end_well() {
        for (deleting, seen, expected) in [
            (false, Some((7, "ROLLING_OUT")), Progress::Moving),
            (false, Some((7, "DEGRADED")), Progress::Done),
            (false, Some((7, "ROLLED_BACK")), Progress::Failed),
            (false, Some((7, "A_NEWER_STATE")), Progress::Failed),
            (false, Some((8, "STEADY")), Progress::Replaced),
            (false, Some((8, "DELETING")), Progress::Replaced),
            (false, None, Progress::Replaced),
            (true, Some((7, "DELETING")), Progress::Moving),
            (true, Some((8, "STEADY")), Progress::Replaced),
            (true, None, Progress::Done),
        ] {
            assert_eq!(judge(7, deleting, seen), expected, "{deleting} {seen:?}");
        }
    }
}
