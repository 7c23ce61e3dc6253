//! Applying the flags of `gatepost deploy` to a release's spec.

pub mod images;
mod services;
mod setting;

use std::collections::BTreeSet;
use std::path::Path;

use crate::cli::args::ReleaseFlags;
use crate::cli::failure::{Failure, Outcome};
use crate::cli::files::{Draft, Kind, Reader, Rules, Sources, Spec};
use crate::cli::screen::Screen;
use crate::model::{family_in, name_in};
use crate::spec::Input;
use services::has_services;
pub use setting::{Setting, overlay, variables};

/// The specs of `file` for the named services, or else the one that the flags are to fill in.
pub fn drafts(
    screen: &Screen,
    reader: &mut Reader,
    file: Option<&Path>,
    args: &ReleaseFlags,
) -> Outcome<Vec<Draft>> {
    let mut drafts = match file {
        Some(file) => reader.read(file)?,
        None => vec![draft(args)?],
    };
    services::narrow(screen, args, &mut drafts)?;
    if args.mode.no_wait {
        services::check_no_wait(&drafts)?;
    }
    Ok(drafts)
}

/// `drafts` with the flags put in.
pub fn specs(
    reader: &mut Reader,
    drafts: Vec<Draft>,
    args: &ReleaseFlags,
    kinds: &[Kind],
) -> Outcome<Vec<Spec>> {
    let some_have_services = drafts.iter().any(|draft| has_services(&draft.input));
    let some_take_labels = drafts.iter().any(|draft| takes_labels(&draft.input));
    let add_flags = |spec: &mut Input, sources: &mut Sources| {
        // A gate would refuse these, and they are meant for the releases around it.
        if has_services(spec) || !some_have_services {
            overlay(deployment_flags(args), spec, sources);
            variables(("--set-env", "SetEnvironment"), &args.set_env, spec, sources)?;
        }
        images::apply("--image", &args.images, spec, sources)?;
        overlay(other_flags(args), spec, sources);
        if takes_labels(spec) || !some_take_labels {
            let labels = Setting::list("--run-if-changed", "RunIfChanged", &args.run_if_changed);
            overlay(vec![labels], spec, sources);
        }
        Ok(settle_steps(args, spec)?)
    };
    let may_be_a_repeat = args.request_id.is_some();
    reader.check(drafts, &Rules { kinds, add_flags: &add_flags, may_be_a_repeat })
}

/// The empty spec that the flags fill in when there is no file.
fn draft(args: &ReleaseFlags) -> Outcome<Draft> {
    if args.cluster.is_none() {
        return Err(Failure::usage(
            "give --cluster or a file, or run this in a folder that has a gatepost.yaml",
        ));
    }
    let brings_code =
        !(args.images.is_empty() && args.definitions.is_empty()) || args.task_definition.is_some();
    if args.command.is_empty() && !args.no_steps && (brings_code || args.set_env.is_empty()) {
        return Err(Failure::usage(
            "put the command to run, such as a migration, after --; to run none, give --no-steps",
        ));
    }
    let lists = [&args.services, &args.definitions, &args.publish];
    if lists.iter().all(|list| list.is_empty()) && args.task_definition.is_none() {
        return Err(Failure::usage(
            "there is nothing to deploy; give --service and --image, or --task-definition",
        ));
    }
    Ok(Draft::empty())
}

/// Some flags only set a default for the steps or services. If they all override it, the flag is
/// refused, since the user expects it to have an effect.
fn settle_steps(args: &ReleaseFlags, spec: &mut Input) -> Result<(), &'static str> {
    if args.no_steps {
        leave_out_steps(spec);
    }
    let has_steps = some_step(spec, |_| true);
    let a_step_lacks = |key| some_step(spec, |step| step.get(key).is_none());
    if !args.command.is_empty() && !a_step_lacks("Command") {
        return Err(
            "the command after -- would not run, since it is only for steps that have no Command \
             of their own",
        );
    }
    let sets_variables = spec.get("SetEnvironment").is_some();
    if args.container.is_some() && has_steps && !sets_variables && !a_step_lacks("Container") {
        return Err("--container would have no effect, since every step has its own Container");
    }
    let names_sidecars = args.no_sidecars || !args.sidecars.is_empty();
    if names_sidecars && !a_step_lacks("Sidecars") {
        return Err("--sidecar or --no-sidecars would have no effect, since either there are no \
                    steps or every step has its own Sidecars");
    }
    if args.capture_logs && has_steps && !a_step_lacks("CaptureLogs") {
        return Err(
            "--capture-logs would have no effect, since every step has its own CaptureLogs",
        );
    }
    match &args.task_definition {
        Some(flag) => check_task_definition(flag, spec),
        None => Ok(()),
    }
}

fn check_task_definition(flag: &str, spec: &Input) -> Result<(), &'static str> {
    let services = items(spec.get("Services"));
    let own: Vec<_> = services.iter().map(|it| it.get("TaskDefinition")?.text()).collect();
    let reaches_a_service =
        own.iter().any(|own| own.is_none_or(|own| name_in(own) == name_in(flag)));
    let is_overridden = own.iter().flatten().any(|own| family_in(own) == family_in(flag));
    let reaches_a_step = some_step(spec, |step| step.get("TaskDefinition").is_none());
    let is_all_there_is = services.is_empty() && !some_step(spec, |_| true);
    if reaches_a_service || (reaches_a_step && !is_overridden) || is_all_there_is {
        Ok(())
    } else if services.is_empty() {
        Err("--task-definition would have no effect, since every step has its own TaskDefinition")
    } else {
        Err("--task-definition would update no service, since each has its own TaskDefinition; \
             change those in the file, or name the services with --service")
    }
}

/// With no `Steps`, a release has one step, which has no keys of its own.
fn some_step(spec: &Input, test: impl Fn(&Input) -> bool) -> bool {
    let steps = spec.get("Steps").unwrap_or(&Input::Null);
    let later = ["Checks", "After"].into_iter().flat_map(|key| items(spec.get(key)));
    items(Some(steps)).iter().chain(later).any(test)
}

/// Whether a `RunIfChanged` at its top would reach a step.
fn takes_labels(spec: &Input) -> bool {
    let steps = items(Some(spec.get("Steps").unwrap_or(&Input::Null)));
    steps.iter().chain(items(spec.get("After"))).any(|step| step.get("RunIfChanged").is_none())
}

fn items(list: Option<&Input>) -> &[Input] {
    list.map(Input::items).unwrap_or_default()
}

/// Takes out `Steps` and `After`, and what the stack would refuse as unused without them.
fn leave_out_steps(spec: &mut Input) {
    let steps = ["Steps", "After"].into_iter().flat_map(|key| items(spec.get(key)));
    let used: BTreeSet<_> = steps.filter_map(|step| step.get("TaskDefinition")?.text()).collect();
    let brings_code = ["Definitions", "Image", "Images"].iter().any(|key| spec.get(key).is_some());
    if brings_code && !used.is_empty() {
        spec.set("LeftOutDefinitions", Input::texts(used));
    }
    spec.set("Steps", Input::List(Vec::new()));
    spec.set("After", Input::List(Vec::new()));
    spec.take("RunIfChanged");
    let checks = items(spec.get("Checks"));
    let unused: &[&str] = if checks.is_empty() {
        &["Command", "Environment", "Cpu", "Memory"]
    } else if checks.iter().all(|check| check.get("Command").is_some()) {
        &["Command"]
    } else {
        &[]
    };
    for key in unused {
        spec.take(key);
    }
}

fn deployment_flags(args: &ReleaseFlags) -> Vec<Setting> {
    vec![
        Setting::text("--max-failed-tasks", "MaxFailedTasks", args.max_failed_tasks.as_ref()),
        Setting::text("--progress-timeout", "ProgressTimeout", args.progress_timeout.as_ref()),
        Setting::text("--on-failure", "OnFailure", args.on_failure.as_ref()),
    ]
}

fn other_flags(args: &ReleaseFlags) -> Vec<Setting> {
    vec![
        Setting::text("--cluster", "Cluster", args.cluster.as_ref()),
        Setting::text("--base", "Base", args.base.as_ref()),
        Setting::list("--definition", "Definitions", &args.definitions),
        Setting::list("--publish", "Publish", &args.publish),
        Setting::text("--task-definition", "TaskDefinition", args.task_definition.as_ref()),
        Setting::text("--container", "Container", args.container.as_ref()),
        Setting::list("--sidecar", "Sidecars", &args.sidecars),
        Setting::none("--no-sidecars", "Sidecars", args.no_sidecars),
        Setting::text("--launch-like", "LaunchLike", args.launch_like.as_ref()),
        Setting::switch("--capture-logs", "CaptureLogs", args.capture_logs),
        Setting::switch("--ignore-freeze", "IgnoreFreeze", args.ignore_freeze),
        Setting::switch("--force-new-deployment", "ForceNewDeployment", args.force_new_deployment),
        Setting::text("--lock", "Lock", args.lock.as_ref()),
        Setting::text("--version", "Version", args.version.as_ref()),
        Setting::switch("--rerun", "Rerun", args.rerun),
        Setting::switch("--supersede", "Supersede", args.supersede),
        Setting::command(&args.command),
    ]
}
