//! `gatepost freeze` and `gatepost unfreeze`.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use crate::api::{Freeze, FreezeAnswer, LockChoice, Unfreeze};
use crate::cli::answer::Answer;
use crate::cli::application::{Application, Named};
use crate::cli::args::{self, Global, LockFlags};
use crate::cli::destination::Destination;
use crate::cli::failure::{Failure, Outcome};
use crate::cli::screen::Screen;
use crate::cli::session::Session;
use crate::cli::view::{self, Line};
use crate::model::{Author, listed, moment};
use crate::spec::{self, Input};

pub fn freeze(global: &Global, screen: &Screen, args: &args::Freeze) -> Outcome {
    let flags = &args.lock;
    let (to, choices) = choose(screen, flags)?;
    let request = |which: &LockChoice| {
        let mut keys = json!(which);
        (keys["Reason"], keys["For"]) = (json!(args.reason), json!(args.duration));
        let input: Input = serde_json::from_value(keys).expect("any JSON is an input");
        spec::read::<Freeze>(&input).map_err(|problems| Failure::usage(problems.to_string()))
    };
    let requests: Vec<_> = choices.iter().map(request).collect::<Outcome<_>>()?;
    to.reach(global, screen, async |session| {
        let (author, mut answers) = (begin(session, flags).await, Vec::new());
        for request in requests {
            let request = Freeze { author: author.clone(), dry_run: flags.dry_run, ..request };
            answers.push(session.ask(&request).await?);
        }
        let until = answers.last().and_then(|it| it.freeze.as_ref()?.until);
        let until = until.map_or("they are unfrozen".into(), moment);
        let are = if flags.dry_run { "would be" } else { "are" };
        report(session, &answers, Some(&format!("{} {are} frozen until {until}", names(&choices))));
        if !flags.dry_run {
            let under_way: BTreeSet<_> =
                answers.iter().filter_map(|it| it.under_way.as_ref()).collect();
            let cancel = |id: &str| {
                ("To end the release that is under way", session.command(&["cancel", id]))
            };
            let mut hints: Vec<_> = under_way.into_iter().map(|id| cancel(id.as_str())).collect();
            let words = words_to_lift(flags);
            hints.push((
                "To lift the freeze",
                session.command(&words.iter().map(String::as_str).collect::<Vec<_>>()),
            ));
            screen.suggest(&hints);
        }
        Ok(())
    })
}

pub fn unfreeze(global: &Global, screen: &Screen, flags: &LockFlags) -> Outcome {
    let (to, choices) = choose(screen, flags)?;
    to.reach(global, screen, async |session| {
        let (author, mut answers) = (begin(session, flags).await, Vec::new());
        for which in choices.iter().cloned() {
            let request = Unfreeze { which, dry_run: flags.dry_run, author: author.clone() };
            answers.push(session.ask(&request).await?);
        }
        let are = if flags.dry_run { "would no longer be" } else { "are no longer" };
        let of_all = format!("{} {are} frozen", names(&choices));
        report(session, &answers, answers.iter().all(|it| it.was_frozen).then_some(&of_all));
        Ok(())
    })
}

/// A lock, a cluster, or an application's services and the locks of its gates.
fn choose(screen: &Screen, flags: &LockFlags) -> Outcome<(Destination, Vec<LockChoice>)> {
    let (cluster, services) = (flags.cluster.as_ref(), flags.service.as_slice());
    let named = Named { cluster, services, stands_alone: flags.lock.is_some() };
    let app = Application::find(screen, &flags.app, named)?;
    let to = Destination::of(&app.cluster).changing(!flags.dry_run);
    let of_lock = |lock| LockChoice { lock: Some(lock), ..LockChoice::default() };
    if let Some(lock) = flags.lock.clone() {
        return Ok((to, vec![of_lock(lock)]));
    }
    let cluster = app.cluster()?;
    let here = |service| LockChoice { lock: None, cluster: Some(cluster.clone()), service };
    let mut choices: Vec<_> = app.services.iter().cloned().map(Some).map(here).collect();
    for (gate, _) in app.releases().filter(|(_, services)| services.is_empty() && !app.is_narrowed)
    {
        choices.extend(gate.texts("Lock")?.into_iter().map(of_lock));
    }
    match (choices.is_empty(), flags.cluster.is_some() && !app.has_file()) {
        (false, _) => Ok((to, choices)),
        (true, true) => Ok((to, vec![here(None)])),
        (true, false) => Err(Failure::usage(
            "the file names no service and no lock; give --lock, or --cluster alone",
        )),
    }
}

/// The same words lift just the same. A value of `--var` may be a secret, and is not repeated.
fn words_to_lift(LockFlags { cluster, service, lock, app, .. }: &LockFlags) -> Vec<String> {
    let path = |path: &std::path::PathBuf| path.display().to_string();
    let named = [
        ("--cluster", cluster.clone()),
        ("--service", service.clone()),
        ("--lock", lock.clone()),
        ("--file", app.file.as_ref().map(path)),
    ];
    let named = named.into_iter().filter_map(|(flag, value)| Some((flag, value?)));
    let files = app.vars.variable_files.iter().map(|it| ("--vars", path(it)));
    let pairs = app
        .vars
        .pairs
        .iter()
        .filter_map(|it| Some(("--var", format!("{}=VALUE", it.split_once('=')?.0))));
    let flags = named.chain(files).chain(pairs).flat_map(|(flag, value)| [flag.to_owned(), value]);
    ["unfreeze".to_owned()].into_iter().chain(flags).collect()
}

/// Finds the request's author, and sets what the user is told if the answer never comes.
async fn begin(session: &Session<'_>, flags: &LockFlags) -> Author {
    if flags.dry_run {
        return Author::default();
    }
    let author = session.author(&flags.author).await;
    session
        .if_cut_off("The request may have taken effect; it is safe to repeat.".into(), Vec::new());
    author
}

/// Of a file's services and gates.
fn names(choices: &[LockChoice]) -> String {
    let services = listed(choices.iter().filter_map(|it| it.service.as_ref()));
    let services = (!services.is_empty()).then(|| format!("the services {services}"));
    let locks = choices.iter().filter_map(|it| Some(format!("the lock {}", it.lock.as_ref()?)));
    services.into_iter().chain(locks).collect::<Vec<_>>().join(" and ")
}

/// What was frozen or lifted comes first, and then whatever else has followed, once. `of_all` says
/// the first for several answers at once.
fn report(session: &Session, answers: &[Answer<FreezeAnswer>], of_all: Option<&String>) {
    let (mut firsts, mut others) = (Vec::new(), Vec::new());
    for answer in answers {
        session.screen.answer(&answer.json, []);
        // A stack older than 0.3 gives only the whole summary.
        firsts.push(answer.clauses.first().map_or(&answer.summary, |clause| &clause.text));
        for clause in answer.clauses.iter().skip(1) {
            others.extend((!others.contains(&&clause.text)).then_some(&clause.text));
        }
    }
    if let Some(of_all) = of_all.filter(|_| answers.len() > 1) {
        firsts = vec![of_all];
    }
    let sentences = firsts.into_iter().chain(others).filter(|_| !session.screen.wants_json());
    session.screen.say(sentences.map(|it| Line::new().prose(view::capitalized(it) + ".")));
    // Until the last of a lock's services is unfrozen, the others still hold it.
    let last: BTreeMap<_, _> = answers.iter().map(|it| (&it.lock, &it.warnings)).collect();
    let warnings: BTreeSet<_> = last.into_values().flatten().collect();
    for warning in warnings {
        session.screen.warn(warning);
    }
}
