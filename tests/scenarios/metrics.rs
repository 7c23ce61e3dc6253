//! The template's alarms and dashboard, against the metrics that the functions write.

use std::collections::{BTreeMap, BTreeSet};

use gatepost::config::Monitoring;
use gatepost::ports::{Expect, Item, Store, Write};
use gatepost_sim::{Fault, Host, Program};
use serde_json::{Value, json};

use crate::world::{World, migrate, secs, text, wait_secs};

const ALARMS: [&str; 4] =
    ["BlockedLockAlarm", "DeadLetterAlarm", "SilentSweepAlarm", "UncoveredHostAlarm"];

fn declared(logical_id: &str) -> Value {
    let mut template: Value = serde_saphyr::from_str(include_str!("../../template.yaml")).unwrap();
    template["Resources"][logical_id]["Properties"].take()
}

/// What CloudWatch would hold, by namespace and name, with no dimension: each point's age and
/// value.
fn series(world: &World) -> BTreeMap<[String; 2], Vec<(i64, f64)>> {
    let mut series = BTreeMap::<_, Vec<_>>::new();
    for line in world.logs().lines().filter(|line| line.contains("\"_aws\"")) {
        let line: Value = serde_json::from_str(line).unwrap();
        let age = world.sim.now().as_second() - line["_aws"]["Timestamp"].as_i64().unwrap() / 1000;
        let directive = &line["_aws"]["CloudWatchMetrics"][0];
        assert_eq!((&directive["Dimensions"][0], line["Cluster"].is_string()), (&json!([]), true));
        let name = text(&directive["Metrics"][0]["Name"]);
        let key = [text(&directive["Namespace"]), name].map(str::to_owned);
        series.entry(key).or_default().push((age, line[name].as_f64().unwrap()));
    }
    let dead_letters = u32::try_from(world.local.queue.dead_letters().len()).unwrap();
    series.insert(
        ["AWS/SQS", "ApproximateNumberOfMessagesVisible"].map(str::to_owned),
        vec![(0, dead_letters.into())],
    );
    series
}

/// The alarms that CloudWatch would have in the state ALARM now.
fn ringing(world: &World) -> Vec<&'static str> {
    let series = series(world);
    let rings = |name: &&str| {
        let alarm = declared(name);
        let points =
            series.get(&["Namespace", "MetricName"].map(|key| text(&alarm[key]).to_owned()));
        (0..alarm["EvaluationPeriods"].as_i64().unwrap()).all(|period| {
            let within = points
                .into_iter()
                .flatten()
                .filter(|(age, _)| age / alarm["Period"].as_i64().unwrap() == period);
            let value =
                within.map(|(_, value)| *value).reduce(|a, b| match text(&alarm["Statistic"]) {
                    "Sum" => a + b,
                    "Maximum" => a.max(b),
                    other => panic!("{other}"),
                });
            match (value, text(&alarm["ComparisonOperator"])) {
                (None, _) => alarm["TreatMissingData"] == "breaching",
                (Some(_), "GreaterThanOrEqualToThreshold") => value >= alarm["Threshold"].as_f64(),
                (_, other) => panic!("{other}"),
            }
        })
    };
    ALARMS.into_iter().filter(rings).collect()
}

#[tokio::test(start_paused = true)]
async fn each_alarm_rings_for_its_own_trouble_and_for_no_other() {
    let levels = [Monitoring::Full, Monitoring::Alarms];
    for (alarm, monitoring) in ALARMS.into_iter().flat_map(|alarm| levels.map(|it| (alarm, it))) {
        let world = World::with_monitoring(monitoring);
        world.roll_out(json!({})).await;
        world.release(json!({"Command": migrate(1, 5)})).await;
        wait_secs(600).await;
        assert_eq!(ringing(&world), [""; 0]);
        match alarm {
            "BlockedLockAlarm" => {
                world.start(json!({"Command": migrate(0, 900)})).await;
                world.sim.vanish_task(&world.running_step().await.arn);
            }
            "DeadLetterAlarm" => world.local.deliver(&json!({"not": "an event"})),
            "SilentSweepAlarm" => world.runner.set_down(true),
            _ => _ = world.sim.add_host("prod", Host { memory: 64, ..Host::default() }),
        }
        wait_secs(1900).await;
        assert_eq!(ringing(&world), [alarm]);
    }
}

#[tokio::test(start_paused = true)]
async fn one_clusters_sweeps_do_not_hide_anothers_silence() {
    for is_damaged in [false, true] {
        // The stack's other cluster has no daemon, so its sweeps always finish.
        let world = World::new();
        world.roll_out(json!({})).await;
        let items = world.local.store.items();
        let item = items.into_iter().find(|item| item.key.sk == "daemon#agent").unwrap();
        let store = async |body: &str| {
            let changed = Item { body: body.into(), ..item.clone() };
            let write = Write::Put(changed, Expect::Version(item.version));
            let _done = world.local.store.commit(vec![write]).await.unwrap();
        };
        if is_damaged {
            store("{}").await;
        } else {
            world.sim.inject(Fault::access_denied("DescribeContainerInstances"));
        }
        wait_secs(780).await;
        assert_eq!(ringing(&world), ["SilentSweepAlarm"]);

        store(&item.body).await;
        world.sim.clear_faults();
        wait_secs(480).await;
        assert_eq!(ringing(&world), [""; 0]);
    }
}

/// A world in which all that is measured has happened.
async fn eventful(monitoring: Monitoring) -> World {
    let world = World::with_monitoring(monitoring);
    world.roll_out(json!({})).await;
    world.sim.exit_task(&world.history(&world.hosts[0])[0].arn, 1);
    world.start_app(&world.hosts[1], Program::exits(0, secs(40)));
    world.sim.warn_spot(&world.sim.instance_id(&world.hosts[1]));
    world.start(json!({"Command": migrate(1, 30)})).await;
    world.release(json!({})).await;
    world.start(json!({"Command": migrate(0, 900)})).await;
    world.sim.vanish_task(&world.running_step().await.arn);
    wait_secs(600).await;
    world
}

#[tokio::test(start_paused = true)]
async fn each_level_of_monitoring_is_charged_only_for_the_metrics_that_it_uses() {
    for (monitoring, dimensions, metrics) in [
        (Monitoring::Full, json!([[], ["Cluster"]]), 10),
        (Monitoring::Alarms, json!([[]]), 3),
        (Monitoring::None, Value::Null, 0),
    ] {
        let world = eventful(monitoring).await;
        for line in world.logs().lines().filter(|line| line.contains("\"_aws\"")) {
            let line: Value = serde_json::from_str(line).unwrap();
            assert_eq!(line["_aws"]["CloudWatchMetrics"][0]["Dimensions"], dimensions);
        }
        let ours = series(&world).into_keys().filter(|[namespace, _]| namespace == "gatepost");
        assert_eq!(ours.count(), metrics, "{monitoring}");
        assert!(world.logs().contains("\"ReleasesFailed\":1"), "the log keeps every measurement");
    }
}

#[tokio::test(start_paused = true)]
async fn the_dashboard_shows_every_metric_that_is_written_and_no_other() {
    let world = eventful(Monitoring::Full).await;

    // As in the stack named gatepost.
    let body = text(&declared("Dashboard")["DashboardBody"][0]).replace("${OfStack}", "");
    let body: Value = serde_json::from_str(&body).unwrap();
    let mut shown = BTreeSet::new();
    for metric in body["widgets"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|widget| widget["properties"]["metrics"].as_array().unwrap())
    {
        assert!(metric[2].is_null() || metric[0] == "AWS/SQS", "{metric} has a dimension");
        shown.insert([0, 1].map(|index| text(&metric[index]).to_owned()));
    }
    let series = series(&world);
    assert_eq!(shown, series.keys().cloned().collect());
    let total = |name: &str| -> f64 {
        series[&["gatepost", name].map(str::to_owned)].iter().map(|point| point.1).sum()
    };
    assert_eq!(
        ["ReleasesSucceeded", "ReleasesFailed", "DaemonRestarts"]
            .map(total)
            .map(|total| total.to_string()),
        ["1", "2", "1"]
    );
    assert!(
        (30.0..90.0).contains(&total("LockWait")) && (40.0..60.0).contains(&total("DrainDuration"))
    );
}

#[tokio::test(start_paused = true)]
async fn a_release_is_counted_once_however_often_it_opens_again() {
    let world = World::new();
    let mut request =
        json!({"Action": "Release", "RequestId": "1", "Spec": crate::world::spec(json!({}))});
    let id = world.api(request.clone()).await["Id"].take();
    world.sim.vanish_task(&world.running_step().await.arn);
    wait_secs(600).await;
    let resolve = json!({"Action": "ResolveStep", "Id": id, "Step": "migrate", "As": "Failed", "Reason": "x"});
    world.api(resolve).await;
    wait_secs(60).await;
    request["TaskToken"] = "late".into();
    world.api(request).await;
    wait_secs(60).await;
    assert_eq!(series(&world)[&["gatepost", "ReleasesFailed"].map(str::to_owned)].len(), 1);
}
