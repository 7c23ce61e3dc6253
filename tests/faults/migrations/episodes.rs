//! What happens to a team from one day to the next.

use std::future::pending;

use futures_util::future::join_all;
use gatepost_sim::TaskRecord;
use serde_json::json;

use super::code::{Commit, Labels, Tags};
use super::databases::{CONTAINER, UNDO, finished_at};
use super::pipeline::{Job, Pipeline, Way};
use super::scene::Layout;
use crate::frame::dice::{chance, pick};
use crate::support::{text, wait_secs};

#[derive(Clone, Copy, Debug)]
pub enum Episode {
    Forward,
    Repeat,
    Hotfix,
    GoBack,
    Abandon,
    HalfRerun,
    Deregister,
    PushOver,
    GoBackToMovedTag,
    NoNews,
    Gates,
}

/// Each episode gives the commit that is live after it, or `None` if the team had to give up.
pub async fn play_some(pipeline: &Pipeline<'_>) {
    use Episode::{
        Abandon, Deregister, Forward, Gates, GoBack, GoBackToMovedTag, HalfRerun, Hotfix, NoNews,
        PushOver, Repeat,
    };
    let mut live = pipeline.scene.first.clone();
    for _ in 0..fastrand::usize(1..=3) {
        let mut episodes =
            vec![Forward, Repeat, Hotfix, Hotfix, GoBack, Abandon, HalfRerun, Deregister];
        episodes.extend(match pipeline.scene.code.tags {
            Tags::PerCommit => &[PushOver, GoBackToMovedTag][..],
            Tags::Moving => &[PushOver],
            Tags::Digests => &[],
        });
        episodes
            .extend([NoNews; 3].iter().filter(|_| pipeline.scene.code.labels != Labels::Absent));
        episodes.extend([Gates; 4].iter().filter(|_| pipeline.has_own_locks));
        let episode = pick(&episodes);
        pipeline.episode.set(episode);
        pipeline.play.stack.count(format!("episode {episode:?}"));
        let next = match episode {
            Forward => forward(pipeline).await,
            NoNews => no_news(pipeline).await,
            Gates => gates(pipeline).await,
            Repeat => repeat(pipeline).await,
            Hotfix => hotfix(pipeline, &live).await,
            GoBack => go_back(pipeline, &live).await,
            Abandon => abandon(pipeline, &live).await,
            HalfRerun => half_rerun(pipeline).await,
            Deregister => deregister(pipeline, &live).await,
            PushOver => push_over(pipeline).await,
            GoBackToMovedTag => go_back_to_moved_tag(pipeline, &live).await,
        };
        let Some(next) = next else { return };
        live = next;
    }
}

fn any_way() -> Way {
    pick(&[Way::Image, Way::Revision])
}

/// Releases one commit to every service at once.
async fn release_all(pipeline: &Pipeline<'_>, jobs: Vec<Job>) -> Option<Commit> {
    let commit = jobs[0].commit.clone();
    pipeline.scene.code.promote(&commit);
    let succeeded = join_all(jobs.into_iter().map(|job| pipeline.release(job))).await;
    succeeded.into_iter().all(|it| it).then_some(commit)
}

async fn forward(pipeline: &Pipeline<'_>) -> Option<Commit> {
    release_all(pipeline, pipeline.jobs(&pipeline.scene.code.commit(), any_way())).await
}

/// A commit with a migration, and then one with none. The team labels its images so that the second
/// starts no task.
async fn no_news(pipeline: &Pipeline<'_>) -> Option<Commit> {
    let (code, layout) = (&pipeline.scene.code, pipeline.scene.layout);
    release_all(pipeline, pipeline.jobs(&code.commit_that_migrates(true), any_way())).await?;
    let mut jobs = pipeline.jobs(&code.commit_that_migrates(false), any_way());
    // Otherwise the services' steps look alike, and each cannot know whose ran last.
    let are_told_apart = pipeline.has_own_locks
        || matches!(
            layout,
            Layout::OneService | Layout::TwoClusters | Layout::TenantsByStepVariable
        );
    if code.labels == Labels::Hashes && are_told_apart {
        for job in &mut jobs {
            job.spared = Some("no-news");
        }
    }
    release_all(pipeline, jobs).await
}

/// As `deploy --parallel` does: every tenant's gate at once, and then the services with no step.
async fn gates(pipeline: &Pipeline<'_>) -> Option<Commit> {
    let scene = &pipeline.scene;
    let jobs = pipeline.jobs(&scene.code.commit(), any_way());
    let gate = |job: &Job| {
        let mut gate = json!({"Services": null, "LaunchLike": job.target.service, "Base": null, "Definitions": null});
        if job.spec["TaskDefinition"].is_null() {
            gate["TaskDefinition"] = scene.revision(&job.target, &scene.first).into();
        }
        job.with(gate)
    };
    release_all(pipeline, jobs.iter().map(gate).collect()).await?;
    let services = jobs.iter().map(|job| job.with(json!({"Steps": [], "RunIfChanged": null})));
    release_all(pipeline, services.collect()).await
}

/// The CI job is run twice. A team that pins its code does so to have it migrate once.
async fn repeat(pipeline: &Pipeline<'_>) -> Option<Commit> {
    let code = &pipeline.scene.code;
    let mut jobs = pipeline.jobs(&code.commit_that_migrates(true), any_way());
    release_all(pipeline, jobs.clone()).await?;
    if (pipeline.versioned || code.tags == Tags::Digests) && chance(80) {
        pipeline.outwait_stale_reads().await;
        for job in &mut jobs {
            job.spared = Some("repeat");
        }
    }
    release_all(pipeline, jobs).await
}

/// A hotfix is registered before the main branch, and released after it.
async fn hotfix(pipeline: &Pipeline<'_>, live: &Commit) -> Option<Commit> {
    let code = &pipeline.scene.code;
    let (hotfix, main) = code.fork(live);
    let jobs = pipeline.jobs(&hotfix, Way::Revision);
    // An earlier try that came to nothing must not count for the hotfix.
    match fastrand::u32(..4) {
        _ if code.tags == Tags::Moving => {}
        0 => deploy_unmigrated(pipeline, &jobs[0]).await,
        1 => pipeline.abandon(jobs[0].clone()).await,
        _ => {}
    }
    release_all(pipeline, pipeline.jobs(&main, any_way())).await?;
    release_all(pipeline, jobs).await
}

/// Somebody deploys from the console. The code crashes without its migration, and ECS rolls back.
async fn deploy_unmigrated(pipeline: &Pipeline<'_>, job: &Job) {
    let (scene, target) = (&pipeline.scene, &job.target);
    let before = scene.live_revision(target);
    scene.crashing.lock().unwrap().insert(scene.code.digest(target.app, &job.commit));
    let revision = &job.spec["TaskDefinition"];
    scene.ecs(
        "UpdateService",
        json!({"cluster": target.cluster, "service": target.service, "taskDefinition": revision}),
    );
    pipeline.come_to_rest().await;
    pipeline.may_seem_moved_until.set(pipeline.play.now() + pipeline.play.stack.read_lag);
    scene.crashing.lock().unwrap().clear();
    assert_eq!(scene.live_revision(target), before);
    pipeline.play.stack.count("case rolled-back-hotfix");
}

/// A release turns out badly, and the team returns to what was live. Old code's migration tool may
/// refuse a database that is ahead of it, so the team counts on that not being run.
async fn go_back(pipeline: &Pipeline<'_>, live: &Commit) -> Option<Commit> {
    let scene = &pipeline.scene;
    let mut jobs = way_back(pipeline, live);
    forward(pipeline).await?;
    // Where services share a step, each cannot know whose release came last.
    let has_own_step = matches!(scene.layout, Layout::OneService | Layout::TwoClusters);
    // Only ECS can say which digest a tag held before gatepost came.
    let is_known = scene.code.tags == Tags::Digests || pipeline.play.stack.reports_digests;
    if has_own_step && is_known && scene.code.tags != Tags::Moving && chance(80) {
        pipeline.outwait_stale_reads().await;
        for job in &mut jobs {
            job.spared = Some("going-back");
        }
    }
    release_all(pipeline, jobs).await
}

/// The team names the revision that was live, and other code has since been pushed over its tag.
/// Unless the revision has a digest too, that is new code, which needs its migration.
async fn go_back_to_moved_tag(pipeline: &Pipeline<'_>, live: &Commit) -> Option<Commit> {
    let scene = &pipeline.scene;
    let mut jobs = way_back(pipeline, live);
    forward(pipeline).await?;
    scene.code.push_over(live);
    for job in &mut jobs {
        job.commit = scene.commit_in(text(&job.spec["TaskDefinition"]));
        if job.commit.name != live.name {
            pipeline.play.stack.count("case back-to-moved-tag");
        }
    }
    // A step that has a definition of its own would run other code than such a service.
    let has_own = |job: &Job| !job.spec["Steps"][0]["TaskDefinition"].is_null();
    jobs.retain(|job| !has_own(job) || job.commit.name != live.name);
    let succeeded = join_all(jobs.into_iter().map(|job| pipeline.release(job))).await;
    succeeded.into_iter().all(|it| it).then_some(())?;
    forward(pipeline).await
}

/// Other code is pushed over a release's tag while its step runs. A release that names a revision
/// may fail for that. The team then pushes its own code again, and releases it.
async fn push_over(pipeline: &Pipeline<'_>) -> Option<Commit> {
    let (code, way) = (&pipeline.scene.code, any_way());
    let commit = code.commit();
    let jobs = pipeline.jobs(&commit, way);
    code.promote(&commit);
    let push = async {
        let is_at_work =
            |task: &TaskRecord| task.started_at.is_some() && task.stopping_at.is_none();
        while !pipeline.play.steps("").iter().any(is_at_work) {
            wait_secs(3).await;
        }
        // Nothing can hold a service to an image that no registry would tell of.
        if !pipeline.play.stack.has_lacked_ecr() {
            code.push_over(&commit);
            pipeline.play.stack.count("case pushed-during-step");
        }
        pending::<()>().await;
    };
    let mut sent = tokio::select! {
        biased;
        sent = pipeline.try_once(pick(&jobs), None) => sent,
        () = push => unreachable!(),
    };
    sent.undisturbed &= way == Way::Image;
    pipeline.sent.borrow_mut().push(sent);
    release_all(pipeline, jobs).await
}

/// The jobs that would later return the services to what they run now. Under a moving tag, that
/// takes pushing the old code again.
fn way_back(pipeline: &Pipeline<'_>, live: &Commit) -> Vec<Job> {
    let scene = &pipeline.scene;
    if scene.code.tags == Tags::Moving {
        return pipeline.jobs(live, Way::Image);
    }
    let by_revision = |job: &Job| {
        job.with(json!({"TaskDefinition": scene.live_revision(&job.target), "Version": null}))
    };
    pipeline.jobs(live, Way::Revision).iter().map(by_revision).collect()
}

/// A release is cancelled before, during or after its step. The team may make sure of the old code
/// before it tries again.
async fn abandon(pipeline: &Pipeline<'_>, live: &Commit) -> Option<Commit> {
    let back = way_back(pipeline, live);
    let commit = pipeline.scene.code.commit();
    pipeline.scene.code.promote(&commit);
    join_all(pipeline.jobs(&commit, any_way()).into_iter().map(|job| pipeline.abandon(job))).await;
    if chance(50) {
        release_all(pipeline, back).await?;
    }
    release_all(pipeline, pipeline.jobs(&commit, any_way())).await
}

/// A migration passes, and is undone by hand. Its rerun is stopped halfway, and then the ordinary
/// release is sent.
async fn half_rerun(pipeline: &Pipeline<'_>) -> Option<Commit> {
    let scene = &pipeline.scene;
    let way = any_way();
    let jobs = pipeline.jobs(&scene.code.commit(), way);
    // Some teams migrate ahead of time, with a release that has no services.
    let is_ahead = way == Way::Revision && chance(60);
    let early = |job: &Job| {
        let gate = json!({"Services": null, "LaunchLike": job.target.service});
        job.with(if is_ahead { gate } else { json!({}) })
    };
    release_all(pipeline, jobs.iter().map(early).collect()).await?;

    let job = pick(&jobs);
    scene.run_by_hand(&job.target, &job.commit, UNDO);
    let rerun = early(&job).with(json!({"Rerun": true}));
    // Until a task has been launched for it, gatepost has had no reason to doubt the pass.
    loop {
        let mut sent = tokio::select! {
            biased;
            sent = pipeline.try_once(rerun.clone(), None) => sent,
            () = stop_steps(pipeline) => unreachable!(),
        };
        let launched = !sent.tasks.is_empty();
        if launched && sent.tasks.iter().all(|task| finished_at(task).is_none()) {
            pipeline.play.stack.count("case rerun-stopped-halfway");
        }
        sent.undisturbed &= !launched;
        let hopeless = sent.is_hopeless();
        let is_done = launched || sent.succeeded();
        pipeline.sent.borrow_mut().push(sent);
        if hopeless {
            return None;
        } else if is_done {
            return release_all(pipeline, jobs).await;
        }
    }
}

async fn stop_steps(pipeline: &Pipeline<'_>) {
    loop {
        wait_secs(4).await;
        for task in pipeline.play.steps("") {
            if task.container(CONTAINER).started_at.is_some() && task.stopping_at.is_none() {
                pipeline.scene.ecs("StopTask", json!({"cluster": task.cluster, "task": task.arn}));
            }
        }
    }
}

/// Terraform deregisters what the services run. Releasing that code again takes a copy, whose
/// number is above that of newer code which is waiting to be released.
async fn deregister(pipeline: &Pipeline<'_>, live: &Commit) -> Option<Commit> {
    let scene = &pipeline.scene;
    let way = any_way();
    let mut again = pipeline.jobs(live, way);
    for job in &mut again {
        let revision = scene.live_revision(&job.target);
        scene.deregister(&revision);
        if way == Way::Revision {
            *job = job.with(json!({"TaskDefinition": revision}));
        }
    }
    let next = pipeline.jobs(&scene.code.commit(), any_way());
    if way == Way::Revision {
        // Only a revision that a service is seen to run may be named once it is INACTIVE.
        pipeline.outwait_stale_reads().await;
    }
    if chance(70) {
        release_all(pipeline, again).await?;
    }
    release_all(pipeline, next).await
}
