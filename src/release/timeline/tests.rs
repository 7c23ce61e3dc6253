//! The rules of timelines, one a row. An entry's place is given as a number: each is an hour after
//! the last, and the tenth is now.

use jiff::Timestamp;

use super::{Checks, Course, Entry, Maker, Mark, Snapshot, Subject, Timeline, Timelines};
use crate::deployment::Followed;
use crate::model::{Deployment, Digests, Image, PastDeployment, RolloutState};
use crate::release::record::example::{self, NOW, ago, deployment, image};
use crate::release::record::{LockSource, Replaced};
use Course::{Deploying, Failed, Requested, Reverted, Untouched};
use RolloutState::{Completed, InProgress};

const HOUR: u64 = 3600;

fn at(place: u32) -> Timestamp {
    ago(u64::from(10 - place) * HOUR)
}

fn state(revision: u32) -> Snapshot {
    let name = format!("web:{revision}");
    let images = [("app".into(), image(revision))].into();
    Snapshot {
        definition: name.as_str().into(),
        settings: None,
        settings_from: name.as_str().into(),
        images,
    }
}

impl Entry {
    /// Somebody else's deployment of a revision of `web`, which succeeded.
    pub fn theirs(place: u32, revision: u32) -> Self {
        Self {
            at: at(place),
            name: place.to_string(),
            by: Maker::SomebodyElse,
            replaced: None,
            state: state(revision),
            code: Vec::new(),
            course: Course::Deployed,
            checks: Checks::Passed,
            began: at(place),
            deployment: None,
        }
    }

    /// The same by the release `r-PLACE`.
    pub fn deploy(place: u32, revision: u32) -> Self {
        Self { code: vec!["app".into()], ..Self::of_release(place, revision, None) }
    }

    /// It returns to just before the place `moment`.
    pub fn rollback(place: u32, revision: u32, moment: u32) -> Self {
        Self::of_release(place, revision, Some(at(moment)))
    }

    fn of_release(place: u32, revision: u32, returns_to: Option<Timestamp>) -> Self {
        let mark = Mark {
            provenance: None,
            actor: None,
            is_restart: false,
            variables: Vec::new(),
            published_families: Vec::new(),
            id: format!("r-{place}").as_str().into(),
            version: None,
            lock: None,
            lock_source: LockSource::Default,
            succeeded_at: None,
            returns_to,
            services: vec!["web".into()],
            families: vec!["web".into()],
            published: false,
            registered: false,
        };
        Self { by: Maker::Release(Box::new(mark)), ..Self::theirs(place, revision) }
    }

    #[must_use]
    pub fn ended(self, course: Course) -> Self {
        Self { course, ..self }
    }

    fn with(mut self, image: Image) -> Self {
        self.state.images.insert("app".into(), image);
        self
    }

    /// Its release saw `deployment` as that began.
    fn following(self, deployment: &Deployment) -> Self {
        let seen = Followed::new(deployment, true, deployment.created_at);
        Self { began: deployment.created_at, deployment: Some(seen), ..self }
    }
}

impl Timelines {
    pub fn of_web(entries: &[Entry]) -> Self {
        Self([(Subject::Service("web".into()), Timeline::new(entries.into()))].into())
    }
}

fn names<'a>(entries: impl Iterator<Item = &'a Entry>) -> String {
    entries.map(|entry| entry.name.as_str()).collect::<Vec<_>>().join(" ")
}

/// As in "web:1, r-2 web:2 Failed". Nothing is said of a course that ended well.
fn told(timeline: &Timeline) -> String {
    assert_eq!(*timeline, Timeline::new(timeline.0.clone()), "it must be read back as it is");
    let tell = |entry: &Entry| {
        let by = entry.release().map(|id| format!("{id} ")).unwrap_or_default();
        let course = (entry.course != Course::Deployed).then(|| format!(" {:?}", entry.course));
        format!("{by}{}{}", entry.state.definition, course.unwrap_or_default())
    };
    timeline.entries().map(tell).collect::<Vec<_>>().join(", ")
}

/// Three deploys, and then `later`.
fn after_three(later: &[Entry]) -> Timeline {
    Timeline::new([&[1, 2, 3].map(|it| Entry::deploy(it, it)), later].concat())
}

#[test]
fn an_entry_stands_until_a_rollback_that_itself_stands_returns_to_before_it() {
    let back = Entry::rollback;
    for (rule, later, moment, standing) in [
        ("no rollback", vec![], 9, "3 2 1"),
        ("only those before the moment", vec![], 3, "2 1"),
        ("one is undone", vec![back(4, 2, 3)], 9, "4 2 1"),
        ("two are", vec![back(4, 1, 2)], 9, "4 1"),
        ("one after the other", vec![back(4, 2, 3), back(5, 1, 2)], 9, "5 1"),
        ("the rollback came after the moment", vec![back(4, 1, 2)], 4, "3 2 1"),
        ("forward again", vec![back(4, 1, 2), back(5, 2, 3)], 9, "5 2 1"),
        ("the rollback failed", vec![back(4, 1, 2).ended(Failed)], 9, "4 3 2 1"),
        ("it never began", vec![back(4, 1, 2).ended(Untouched)], 9, "3 2 1"),
        ("a release since", vec![back(4, 2, 3), Entry::deploy(5, 5)], 9, "5 4 2 1"),
    ] {
        assert_eq!(names(after_three(&later).standing_before(at(moment))), standing, "{rule}");
    }
}

#[test]
fn an_entrys_undoer_is_the_rollback_that_keeps_it_undone() {
    let back = Entry::rollback;
    for (rule, later, undoers) in [
        ("no rollback", vec![Entry::deploy(4, 1)], ["", "", ""]),
        ("one", vec![back(4, 1, 2)], ["", "4", "4"]),
        ("it is under way", vec![back(4, 2, 3).ended(Deploying)], ["", "", "4"]),
        ("ECS took it back", vec![back(4, 2, 3).ended(Reverted)], ["", "", ""]),
        ("a release since", vec![back(4, 2, 3), Entry::deploy(5, 3)], ["", "", "4"]),
        ("part of the way forward", vec![back(4, 1, 2), back(5, 2, 3)], ["", "", "5"]),
        ("all the way", vec![back(4, 1, 2), back(5, 3, 4)], ["", "", ""]),
    ] {
        let timeline = after_three(&later);
        let found = [0, 1, 2].map(|it| names(timeline.undoer_of(&timeline.0[it]).into_iter()));
        assert_eq!(found, undoers, "{rule}");
    }
}

#[test]
fn an_entry_is_a_change_unless_it_is_known_to_leave_the_code_and_settings_as_they_were() {
    let (deploy, unknown) = (Entry::deploy, || Image::new("repo/web:v3", None));
    let mut copy = deploy(4, 4).with(image(3));
    copy.state.settings_from = "web:3".into();
    for (rule, later, expected) in [
        ("new code", vec![deploy(4, 4)], true),
        ("new settings", vec![deploy(4, 4).with(image(3))], true),
        (
            "a tag that was pushed over",
            vec![deploy(4, 3).with(Image::new("repo/web:v3", Some("sha256:9")))],
            true,
        ),
        ("an unknown image under its old name", vec![deploy(4, 3).with(unknown())], true),
        ("a restart", vec![Entry { code: Vec::new(), ..deploy(4, 3).with(unknown()) }], false),
        ("a retry", vec![deploy(4, 3)], false),
        ("a copy with the same code", vec![copy], false),
        ("it never reached the service", vec![deploy(4, 4).ended(Untouched)], false),
        ("a retry of what ECS rolled back", vec![deploy(4, 4).ended(Reverted), deploy(5, 4)], true),
        ("what ECS rolled back to", vec![deploy(4, 4).ended(Reverted), deploy(5, 3)], false),
    ] {
        assert_eq!(after_three(&later).is_a_change(later.last().unwrap()), expected, "{rule}");
    }
}

fn on(revision: u32, rollout: RolloutState, age: u64) -> Deployment {
    deployment(&format!("web:{revision}"), rollout, age)
}

fn first() -> Deployment {
    on(1, Completed, 9 * HOUR)
}

/// What comes of reading `deployments`, where `last` has followed a first deploy.
fn after_read<const N: usize>(last: Entry, deployments: [Deployment; N]) -> Timeline {
    let mut timeline = Timeline::new(vec![Entry::deploy(1, 1).following(&first()), last]);
    timeline.note_service(&example::service(deployments), NOW);
    timeline
}

fn deploying_for(seconds: u64) -> Entry {
    Entry::deploy(9, 2).ended(Deploying).following(&on(2, InProgress, seconds))
}

#[test]
fn a_read_changes_a_timeline_only_if_it_is_the_newer_of_the_two() {
    let unanswered_for =
        |seconds| Entry { began: ago(seconds), ..Entry::deploy(9, 2).ended(Requested) };
    for (rule, timeline, expected) in [
        ("from before the update", after_read(deploying_for(20), [first()]), "r-9 web:2 Deploying"),
        ("it has completed", after_read(deploying_for(20), [on(2, Completed, 20)]), "r-9 web:2"),
        (
            "somebody has moved it since",
            after_read(deploying_for(20), [on(7, InProgress, 5), first()]),
            "r-9 web:2 Deploying, web:7 Deploying",
        ),
        (
            "an update may yet show",
            after_read(unanswered_for(20), [first()]),
            "r-9 web:2 Requested",
        ),
        (
            "it has shown",
            after_read(unanswered_for(20), [on(2, InProgress, 19), first()]),
            "r-9 web:2 Deploying",
        ),
        (
            "a forced one is not the deployment before it",
            after_read(Entry { state: state(1), ..unanswered_for(20) }, [first()]),
            "r-9 web:1 Requested",
        ),
        ("it never will", after_read(unanswered_for(600), [first()]), "r-9 web:2 Reverted"),
    ] {
        assert_eq!(told(&timeline), format!("r-1 web:1, {expected}"), "{rule}");
    }
}

#[test]
fn ecss_own_rollback_is_nobodys_move() {
    let failed = || on(2, RolloutState::Failed("tasks crash".into()), 20);
    let renewed = Deployment { updated_at: ago(5), ..first() };
    let anew = Deployment { id: "another".into(), ..on(1, InProgress, 5) };
    let known = deploying_for(20).ended(Reverted);
    for (rule, timeline, course, current) in [
        (
            "by the old deployment",
            after_read(deploying_for(20), [renewed, failed()]),
            "Reverted",
            "1",
        ),
        ("by a new one", after_read(deploying_for(20), [anew, failed()]), "Reverted", "1"),
        (
            "a read from before it",
            after_read(known, [on(2, InProgress, 20), first()]),
            "Reverted",
            "1",
        ),
        ("there has been none", after_read(deploying_for(20), [failed(), first()]), "Failed", "9"),
    ] {
        assert_eq!(told(&timeline), format!("r-1 web:1, r-9 web:2 {course}"), "{rule}");
        assert_eq!(names(timeline.current().into_iter()), current, "{rule}");
    }
}

#[test]
fn a_deployment_that_has_completed_is_live_though_it_was_thought_to_be_rolled_back() {
    let timeline = after_read(deploying_for(20).ended(Reverted), [on(2, Completed, 20)]);
    assert_eq!(timeline.established().unwrap().state.definition.name(), "web:2");
}

fn succeeded(revision: u32, created_at: Timestamp) -> PastDeployment {
    let images = [("app".into(), image(revision).name().into())].into();
    let digests = [("app".into(), format!("sha256:{revision}"))].into();
    PastDeployment { definition: state(revision).definition, images, digests, created_at }
}

fn take_in(timeline: &mut Timeline, history: &[PastDeployment]) {
    for past in history {
        timeline.note_success(past, |name| Image::new(name, None));
    }
    timeline.note_replaced();
}

#[test]
fn a_deployment_that_is_found_takes_its_place_by_when_it_began_and_takes_it_once() {
    let (deploy, moments) = (Entry::deploy, std::time::Duration::from_secs(5));
    let waited = Entry { began: at(6), ..deploy(4, 4) };
    let replaced = Replaced { definition: "web:7".into(), since: at(3), digests: Digests::new() };
    for (rule, last, history, expected) in [
        ("before all", deploy(4, 4), vec![succeeded(7, at(1))], "web:7, r-2 web:2, r-4 web:4"),
        ("between", deploy(4, 4), vec![succeeded(7, at(3))], "r-2 web:2, web:7, r-4 web:4"),
        ("after all", deploy(4, 4), vec![succeeded(7, at(5))], "r-2 web:2, r-4 web:4, web:7"),
        (
            "a release's own",
            deploy(4, 4).ended(Deploying),
            vec![succeeded(4, at(4) + moments)],
            "r-2 web:2, r-4 web:4",
        ),
        (
            "its revision again",
            deploy(4, 4),
            vec![succeeded(2, at(5))],
            "r-2 web:2, r-4 web:4, web:2",
        ),
        (
            "while a release ran its steps",
            waited,
            vec![succeeded(8, at(5)), succeeded(7, at(5) + moments)],
            "r-2 web:2, web:8, web:7, r-4 web:4",
        ),
        (
            "only a release saw it",
            Entry { replaced: Some(replaced), ..deploy(4, 4) },
            vec![],
            "r-2 web:2, web:7, r-4 web:4",
        ),
    ] {
        let mut timeline = Timeline::new(vec![deploy(2, 2), last]);
        for _ in 0..2 {
            take_in(&mut timeline, &history);
            assert_eq!(told(&timeline), expected, "{rule}");
        }
    }
}

#[test]
fn to_deploy_a_revision_again_by_hand_does_not_make_good_its_failed_check() {
    let bad = Entry { checks: Checks::Failed, ..Entry::deploy(2, 2) };
    let mut timeline = Timeline::new(vec![bad, Entry::rollback(3, 1, 2)]);
    take_in(&mut timeline, &[succeeded(2, at(4)), succeeded(7, at(5))]);
    assert_eq!(names(timeline.entries().filter(|entry| entry.is_good())), "3 web:7");
}

#[test]
fn a_revision_that_is_found_takes_its_place_in_its_family_by_its_number() {
    for (rule, revision, is_latest_again, expected) in [
        ("an earlier one", 3, false, "r-2 web:2, web:3, r-4 web:4"),
        ("a later one", 5, false, "r-2 web:2, r-4 web:4, web:5"),
        ("a known one", 2, false, "r-2 web:2, r-4 web:4"),
        ("one whose successors were deregistered", 2, true, "r-2 web:2, r-4 web:4, web:2"),
    ] {
        let mut timeline = Timeline::new(vec![Entry::deploy(2, 2), Entry::deploy(4, 4)]);
        timeline.note_revision(state(revision), Maker::SomebodyElse, at(5), is_latest_again);
        assert_eq!(told(&timeline), expected, "{rule}");
    }
}
