//! When a step is skipped, one rule a row. In each, the step's code is that of `web:2`.

use super::{Evidence, Pass, may_be_skipped};
use crate::model::Image;
use crate::release::record::example::{self, image};
use crate::release::record::{Deploy, Phase, Release, Step, Target};
use crate::release::timeline::{Course, Entry, Timelines};
use Fate::{Runs, SkippedAsGoingBack, SkippedAsSameCode};

struct Case {
    release: Release,
    evidence: Evidence,
}

type Change = fn(&mut Case);

#[derive(Debug, PartialEq, Eq)]
enum Fate {
    Runs,
    SkippedAsSameCode,
    SkippedAsGoingBack,
}

/// That of the release which [`Entry::deploy`] makes of the same numbers.
fn pass(place: u32, revision: u32) -> Pass {
    let entry = Entry::deploy(place, revision);
    let release = entry.release().unwrap().clone();
    let (at, code) = (Some(entry.at), entry.state.images);
    Pass { release, at, database: None, code, labelled: None, withdrawn: false }
}

fn unknown(name: &str) -> Image {
    Image::new(name, None)
}

impl Case {
    fn deploy(&mut self) -> &mut Deploy {
        self.release.deploy_mut().unwrap()
    }

    fn step(&mut self) -> &mut Step {
        &mut self.release.work.steps[0]
    }

    fn target(&mut self) -> &mut Target {
        &mut self.release.work.changes.services[0]
    }

    fn runs(&mut self, image: Image) -> &mut Self {
        self.step().code.insert("app".into(), image);
        self
    }

    fn has_a_typed_digest(&mut self) -> &mut Self {
        self.deploy().version = None;
        self.runs(Image::new("repo/web@sha256:2", None))
    }

    fn same_task(&mut self) -> &mut Pass {
        self.evidence.same_task.as_mut().unwrap()
    }

    fn latest(&mut self) -> &mut Pass {
        self.evidence.latest.as_mut().unwrap()
    }

    fn history_is(&mut self, entries: &[Entry]) {
        self.evidence.timelines = Timelines::of_web(entries);
    }
}

#[track_caller]
fn check(base: Change, rows: &[(&str, Change, Fate)]) {
    for (rule, change, expected) in rows {
        let mut case = Case { release: example::release(), evidence: Evidence::default() };
        base(&mut case);
        change(&mut case);
        let Case { release, mut evidence } = case;
        let step = &release.work.steps[0];
        if !evidence.needs_timelines(&release, step) {
            evidence.timelines = Timelines::default();
        }
        let reason =
            evidence.skip_reason(&release, step).filter(|_| may_be_skipped(&release, step));
        let fate = match reason {
            None => Runs,
            Some(reason) if reason.contains("goes back from") => SkippedAsGoingBack,
            Some(_) => SkippedAsSameCode,
        };
        assert_eq!(fate, *expected, "{rule}");
    }
}

fn passed_with_a_version(it: &mut Case) {
    it.deploy().version = Some("9f2c".into());
    it.evidence.same_task = Some(pass(2, 2));
}

#[test]
fn a_task_that_has_passed_is_skipped_only_if_its_code_is_pinned_and_is_what_passed() {
    check(
        passed_with_a_version,
        &[
            ("a Version", |_| {}, SkippedAsSameCode),
            ("a typed digest", |it| _ = it.has_a_typed_digest(), SkippedAsSameCode),
            ("only an inspected digest", |it| it.deploy().version = None, Runs),
            ("no pass", |it| it.evidence.same_task = None, Runs),
            ("a Rerun since", |it| it.evidence.rerun = Some(pass(3, 3)), Runs),
            ("a Rerun before", |it| it.evidence.rerun = Some(pass(1, 1)), SkippedAsSameCode),
            ("a withdrawn pass", |it| it.same_task().withdrawn = true, Runs),
            (
                "its tag was pushed over",
                |it| _ = it.runs(Image::new("repo/web:v2", Some("sha256:9"))),
                Runs,
            ),
            ("its image is unknown", |it| _ = it.runs(unknown("repo/web:v2")), Runs),
            ("the pass has no digest", |it| it.same_task().code.clear(), Runs),
            (
                "nor needs one, if that was typed",
                |it| it.has_a_typed_digest().same_task().code.clear(),
                SkippedAsSameCode,
            ),
            (
                "it takes volumes from other code",
                |it| _ = it.step().code.insert("assets".into(), image(7)),
                Runs,
            ),
            ("a forced deployment", |it| it.deploy().policy.forces = true, Runs),
            (
                "forced, with a typed digest",
                |it| it.has_a_typed_digest().deploy().policy.forces = true,
                SkippedAsSameCode,
            ),
            ("Rerun", |it| it.deploy().policy.rerun = true, Runs),
            ("a check", |it| it.step().phase = Phase::Check, Runs),
        ],
    );
}

#[test]
fn going_back_skips_a_step_only_for_code_that_was_live_before_what_last_passed() {
    let back_from_web_3: Change = |it| {
        it.target().before.definition = "web:3".into();
        it.evidence.latest = Some(pass(3, 3));
        it.history_is(&[Entry::deploy(2, 2), Entry::deploy(3, 3)]);
    };
    check(
        back_from_web_3,
        &[
            ("it was live before", |_| {}, SkippedAsGoingBack),
            (
                "somebody else deployed it",
                |it| it.history_is(&[Entry::theirs(2, 2), Entry::deploy(3, 3)]),
                SkippedAsGoingBack,
            ),
            (
                "what passed never went live",
                |it| it.history_is(&[Entry::deploy(2, 2)]),
                SkippedAsGoingBack,
            ),
            (
                "what passed has a lower revision",
                |it| {
                    it.evidence.latest = Some(pass(3, 1));
                    it.history_is(&[Entry::deploy(2, 2), Entry::deploy(3, 1)]);
                },
                SkippedAsGoingBack,
            ),
            ("a hotfix that was never live", |it| it.history_is(&[Entry::deploy(3, 3)]), Runs),
            (
                "its deployment failed",
                |it| {
                    it.history_is(&[Entry::deploy(2, 2).ended(Course::Failed), Entry::deploy(3, 3)])
                },
                Runs,
            ),
            (
                "it went live afterwards",
                |it| it.history_is(&[Entry::deploy(3, 3), Entry::theirs(4, 2)]),
                Runs,
            ),
            ("it went live after that pass", |it| it.history_is(&[Entry::theirs(4, 2)]), Runs),
            (
                "what passed had been live earlier still",
                |it| {
                    it.history_is(&[Entry::deploy(1, 3), Entry::deploy(2, 2), Entry::deploy(3, 3)])
                },
                Runs,
            ),
            (
                "its tag was pushed over",
                |it| _ = it.runs(Image::new("repo/web:v2", Some("sha256:9"))),
                Runs,
            ),
            ("its image is unknown", |it| _ = it.runs(unknown("repo/web:v2")), Runs),
            (
                "another application passed last",
                |it| {
                    _ = it.latest().code.insert("app".into(), Image::new("blog", Some("sha256:3")))
                },
                Runs,
            ),
            ("nothing to go back from", |it| it.evidence.latest = None, Runs),
            ("the same code passed last", |it| it.evidence.latest = Some(pass(3, 2)), Runs),
            ("a rerun was stopped since", |it| it.latest().withdrawn = true, Runs),
            ("the pass does not say what it ran", |it| it.latest().code.clear(), Runs),
            (
                "it ran the same tag, at some digest",
                |it| _ = it.latest().code.insert("app".into(), unknown("repo/web:v2")),
                Runs,
            ),
            ("the release brings code", |it| it.deploy().policy.brings_code = true, Runs),
            ("it has a Version", |it| it.deploy().version = Some("9f2c".into()), Runs),
            ("a service changes family", |it| it.target().before.definition = "api:3".into(), Runs),
            (
                "a service gets new code",
                |it| _ = it.target().wanted.images.insert("app".into(), image(7)),
                Runs,
            ),
        ],
    );
}

#[test]
fn a_rollback_withdraws_the_passes_of_the_after_steps_that_it_undoes() {
    let undone: Change = |it| {
        passed_with_a_version(it);
        it.step().phase = Phase::After;
        it.history_is(&[Entry::deploy(1, 1), Entry::deploy(2, 2), Entry::rollback(3, 1, 2)]);
    };
    check(
        undone,
        &[
            ("it was undone", |_| {}, Runs),
            (
                "a step before the update keeps its pass",
                |it| it.step().phase = Phase::Before,
                SkippedAsSameCode,
            ),
            (
                "there was no rollback",
                |it| it.history_is(&[Entry::deploy(2, 2)]),
                SkippedAsSameCode,
            ),
            (
                "only a later release was undone",
                |it| {
                    it.history_is(&[
                        Entry::deploy(2, 2),
                        Entry::deploy(3, 3),
                        Entry::rollback(4, 2, 3),
                    ])
                },
                SkippedAsSameCode,
            ),
            (
                "it was undone and brought back",
                |it| {
                    it.history_is(&[
                        Entry::deploy(2, 2),
                        Entry::rollback(3, 1, 2),
                        Entry::rollback(4, 2, 3),
                    ])
                },
                Runs,
            ),
            (
                "a repeat that skipped it was undone",
                |it| {
                    it.history_is(&[
                        Entry::deploy(2, 2),
                        Entry::deploy(3, 1),
                        Entry::deploy(4, 2),
                        Entry::rollback(5, 1, 4),
                    ])
                },
                Runs,
            ),
            ("its release has left the timeline", |it| it.history_is(&[Entry::deploy(9, 2)]), Runs),
        ],
    );
}
