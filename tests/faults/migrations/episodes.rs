//! What happens to a team from one day to the next.
//!
//! What no rule could get right is left out: a `Version` that is used again for other code under
//! one tag, a tag that moves during a release, and going back to a revision whose tag has moved.

use futures_util::future::join_all;
use serde_json::json;

use super::code::{Commit, Tags};
use super::databases::{CONTAINER, UNDO, finished_at};
use super::pipeline::{Job, Pipeline, Way};
use super::scene::Layout;
use crate::frame::dice::{chance, pick};
use crate::support::wait_secs;

#[derive(Clone, Copy, Debug)]
pub enum Episode {
    Forward,
    Repeat,
    Hotfix,
    GoBack,
    Abandon,
    HalfRerun,
    Deregister,
}

/// Each episode gives the commit that is live after it, or `None` if the team had to give up.
pub async fn play_some(pipeline: &Pipeline<'_>) {
    use Episode::{Abandon, Deregister, Forward, GoBack, HalfRerun, Hotfix, Repeat};
    let mut live = pipeline.scene.first.clone();
    for _ in 0..fastrand::usize(1..=3) {
        let episode =
            pick(&[Forward, Repeat, Hotfix, Hotfix, GoBack, Abandon, HalfRerun, Deregister]);
        pipeline.episode.set(episode);
        pipeline.play.stack.count(format!("episode {episode:?}"));
        let next = match episode {
            Forward => forward(pipeline).await,
            Repeat => repeat(pipeline).await,
            Hotfix => hotfix(pipeline, &live).await,
            GoBack => go_back(pipeline, &live).await,
            Abandon => abandon(pipeline, &live).await,
            HalfRerun => half_rerun(pipeline).await,
            Deregister => deregister(pipeline, &live).await,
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

/// The CI job is run twice. A team that pins its code does so to have it migrate once.
async fn repeat(pipeline: &Pipeline<'_>) -> Option<Commit> {
    let code = &pipeline.scene.code;
    let mut jobs = pipeline.jobs(&code.commit(), any_way());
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
    if has_own_step && scene.code.tags != Tags::Moving && chance(80) {
        pipeline.outwait_stale_reads().await;
        for job in &mut jobs {
            job.spared = Some("going-back");
        }
    }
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
