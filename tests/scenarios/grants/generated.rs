//! One generated grant, and requests through it. What it covers is worked out here from the account's
//! layout, and what happened is taken from the simulator's record.

use std::collections::BTreeSet;

use gatepost::cli::sample_account;
use gatepost::model::Code;
use gatepost_sim::Call;
use serde_json::{Value, json};

use super::company::{ALL, company, network, release};
use super::values::{Generator, actions};
use crate::world::{World, migrate, text, wait_secs};

const REQUESTS: usize = 70;
const SERVICES: [&str; 5] = ["shop-web", "shop-worker", "bank-web", "bank-worker", "web"];
const OTHER_FAMILIES: [&str; 5] =
    ["shop-cron", "bank-cron", "shop-agent", "bank-agent", "vault-web"];

/// What a grant covers, by name.
struct Covered {
    spec: Value,
    services: BTreeSet<&'static str>,
    families: BTreeSet<&'static str>,
}

impl Covered {
    fn generate(generator: &mut Generator) -> Self {
        let services = generator.one_of(&[
            json!(["shop-*"]),
            json!(["shop-*"]),
            json!(["shop-web"]),
            json!(["shop-web", "bank-web"]),
            json!(["*"]),
        ]);
        let mut some_of = |items: &[&'static str], percent| -> Vec<_> {
            items.iter().copied().filter(|_| generator.dice.u8(..100) < percent).collect()
        };
        let mut allow = some_of(&ALL, 80);
        allow.extend(allow.is_empty().then_some("Read"));
        let spec = json!({
            "Services": services,
            "Families": some_of(&["shop-*", "shop-cron", "shop-agent", "bank-cron", "bank-web"], 35),
            "Roles": some_of(&["shop-*", "shop-cron-role", "bank-cron-role", "bank-web-*"], 40),
            "Locks": some_of(&["shop-*", "bank-db"], 40),
            "Allow": allow,
        });
        let mut covered = Self { spec, services: BTreeSet::new(), families: BTreeSet::new() };
        covered.services =
            SERVICES.into_iter().filter(|it| covered.lists("Services", it)).collect();
        let families = SERVICES.into_iter().chain(OTHER_FAMILIES);
        let is_covered = |it: &&str| covered.services.contains(it) || covered.lists("Families", it);
        covered.families = families.filter(is_covered).collect();
        covered
    }

    fn lists(&self, key: &str, name: &str) -> bool {
        let mut patterns = self.spec[key].as_array().unwrap().iter().map(text);
        patterns.any(|it| it.strip_suffix('*').map_or(it == name, |start| name.starts_with(start)))
    }

    fn has_family(&self, name: &str) -> bool {
        self.families.contains(name.trim_end_matches("-gatepost"))
    }

    fn has_role(&self, arn: &str) -> bool {
        let name = arn.rsplit('/').next().unwrap();
        self.lists("Roles", name) || self.services.contains(name.trim_end_matches("-role"))
    }

    /// Each application's `web` remembers the lock of its database.
    fn has_lock(&self, name: &str) -> bool {
        let remembers = |app| self.services.contains(&*format!("{app}-web"));
        self.lists("Locks", name)
            || name.strip_suffix("-db").is_some_and(remembers)
            || name.strip_prefix("prod/").is_some_and(|family| self.has_family(family))
    }

    fn has_network(&self, wanted: &Value) -> bool {
        let app = |service: &&str| network(service.split('-').next().unwrap());
        let fields = |it: &Value| {
            ["subnets", "securityGroups"].map(|key| it["awsvpcConfiguration"][key].clone())
        };
        let sample = sample_account::service("web", "web")["networkConfiguration"].take();
        let own =
            self.services.iter().map(|it| if *it == "web" { sample.clone() } else { app(it) });
        own.into_iter().any(|own| fields(&own) == fields(wanted))
    }

    /// Whether it may be asked for, whatever it names.
    fn allows(&self, request: &Value) -> bool {
        let has = |permission| self.lists("Allow", permission);
        let is_allowed = match text(&request["Action"]) {
            "Release" => {
                has("Release") && (request["Spec"]["IgnoreFreeze"].is_null() || has("Freeze"))
            }
            "Restart" | "CancelRelease" | "ResolveStep" => has("Release"),
            "GetLogs" => has("Release") || has("Run"),
            "Freeze" | "Unfreeze" => has("Freeze"),
            action @ ("Rollback" | "Run") => has(action),
            "GetVersion" => true,
            "GetRelease" => ["Read", "Release", "Rollback", "Run"].into_iter().any(has),
            "GetDaemon" | "GetCluster" => has("Read") || has("Daemons"),
            action if action.contains("Grant") => false,
            action if action.starts_with("List") => has("Read"),
            _ => has("Daemons"),
        };
        is_allowed || (request["DryRun"] == true && has("Read"))
    }

    /// The names that must be in no answer, unless its request had them.
    fn secrets(&self) -> Vec<String> {
        let names = SERVICES[..4].iter().chain(&OTHER_FAMILIES);
        let is_hidden = |it: &&&str| !self.has_family(it) && !self.has_role(&format!("{it}-role"));
        // A daemon's own name is told to whoever names it in `Needs`.
        let hidden = names
            .filter(is_hidden)
            .map(|it| format!("{it}{}", if it.ends_with("agent") { ":" } else { "" }));
        let locks = ["shop-db", "bank-db"].into_iter().filter(|it| !self.has_lock(it));
        hidden.chain(locks.map(str::to_owned)).chain(["subnet-vault".into()]).collect()
    }

    fn judge_definition(&self, definition: &Value) -> Result<(), String> {
        let family = text(&definition["family"]);
        let roles = ["taskRoleArn", "executionRoleArn"].map(|key| definition[key].as_str());
        let role = roles.into_iter().flatten().find(|role| !self.has_role(role));
        let has_power = definition.to_string().contains("SYS_PTRACE");
        if self.has_family(family) && role.is_none() && !has_power {
            return Ok(());
        }
        Err(format!("the family {family}, the role {role:?}, a capability: {has_power}"))
    }

    fn judge(&self, world: &World, Call { operation, request, .. }: &Call) -> Result<(), String> {
        let last = |key: &str| request[key].as_str().map(|it| it.rsplit('/').next().unwrap());
        let check = |is_fine: bool| if is_fine { Ok(()) } else { Err(request.to_string()) };
        let definition = || {
            let named = json!({"taskDefinition": request["taskDefinition"]});
            self.judge_definition(&world.ecs("DescribeTaskDefinition", named)["taskDefinition"])
        };
        match operation.as_str() {
            "RegisterTaskDefinition" => self.judge_definition(request),
            "UpdateService" => {
                let is_own = self.services.contains(last("service").unwrap());
                check(is_own && last("cluster") == Some("prod"))?;
                last("taskDefinition").map_or(Ok(()), |_| definition())
            }
            "RunTask" | "StartTask" => {
                let network = &request["networkConfiguration"];
                let is_a_daemon = operation == "StartTask";
                let is_on_fargate = is_a_daemon || request["launchType"] != "EC2";
                check(last("cluster") == Some("prod") && is_on_fargate)?;
                check(self.has_network(network) || (is_a_daemon && network.is_null()))?;
                check(!request.to_string().contains("snap-"))?;
                definition()
            }
            "StopTask" => {
                let tasks = world.sim.tasks();
                let task = tasks.iter().find(|it| it.arn.ends_with(last("task").unwrap())).unwrap();
                check(self.has_family(task.definition.split(':').next().unwrap()))
            }
            "GetLogEvents" | "FilterLogEvents" => {
                let group = text(&request["logGroupName"]).strip_prefix("/logs/");
                check(group.is_none_or(|family| self.has_family(family)))
            }
            _ => Ok(()),
        }
    }
}

/// The past and the work in hand of both applications, all by the plain name. Gives the ids, of which
/// the last two are `bank`'s releases that are still open.
async fn stage(world: &World) -> Vec<String> {
    world.sim.add_group("hosts", sample_account::group());
    let mut ids = Vec::new();
    for app in ["shop", "bank"] {
        let (web, daemon) = (format!("{app}-web"), format!("{app}-agent"));
        let keys = json!({"Lock": format!("{app}-db"), "Publish": [format!("{app}-cron")]});
        ids.push(world.succeed(release(&[&web], "2", keys)).await);
        let spec = json!({"Cluster": "prod", "Name": daemon, "TaskDefinition": daemon});
        world.api(json!({"Action": "PutDaemon", "Spec": spec, "Wait": true})).await;
    }
    ids.push(world.succeed(release(&["shop-worker", "bank-worker"], "3", json!({}))).await);
    ids.push(world.succeed(release(&["shop-web"], "4", json!({"Lock": "shop-db"}))).await);
    ids.push(world.succeed(release(&["shop-web"], "5", json!({"Cluster": "empty"}))).await);
    let lost = world.begin(release(&["shop-web"], "6", json!({"Command": migrate(0, 900)}))).await;
    world.sim.vanish_task(&world.running_step().await.arn);
    world.ended(&lost).await;
    ids.extend(vec![lost; 4]);
    for tag in ["7", "8"] {
        let endless = json!({"Command": migrate(0, 500_000), "StepTimeout": "6d", "Timeout": "7d"});
        ids.push(world.begin(release(&["bank-web"], tag, endless)).await);
    }
    let which =
        json!({"Cluster": "prod", "Service": "bank-worker", "Action": "Freeze", "Reason": "r"});
    world.api(which).await;
    wait_secs(120).await;
    ids
}

/// Gives each breach of the grant. `outcomes` gets each action, with whether it was accepted.
pub async fn play(seed: u64, outcomes: &mut BTreeSet<(String, bool)>) -> Vec<String> {
    let world = company();
    let ids = stage(&world).await;
    let of_bank = ids[ids.len() - 2..].to_vec();
    let mut generator = Generator { dice: fastrand::Rng::with_seed(seed), ids };
    let covered = Covered::generate(&mut generator);
    world.grant(covered.spec.clone()).await;
    if seed.is_multiple_of(2) {
        let why = json!({"Action": "ResolveStep", "Id": generator.ids[5], "Step": "migrate", "As": "Failed", "Reason": "r"});
        world.api(why).await;
    }
    let queues = || {
        let mut items = world.local.store.items();
        items.retain(|item| item.key.sk == "head");
        items
    };
    let (before, mut breaches) = (queues(), Vec::new());
    world.sim.clear_calls();

    let likelier = ["Release", "Release", "Release", "Run", "Rollback"].map(str::to_owned);
    let actions: Vec<_> = actions().chain(likelier.iter().cycle().take(25).cloned()).collect();
    for _ in 0..REQUESTS {
        let action = generator.one_of(&actions);
        let request = generator.request(&action);
        let answer = world.through("g", request.clone()).await;
        let is_denied = answer.as_ref().is_err_and(|it| it.code == Code::AccessDenied);
        let told =
            answer.as_ref().map_or_else(gatepost::model::Error::for_caller, Value::to_string);
        let asked = request.to_string();
        let is_leaked =
            |name: &&String| told.contains(*name) && !asked.contains(name.trim_end_matches(':'));
        breaches.extend(
            covered
                .secrets()
                .iter()
                .find(is_leaked)
                .map(|it| format!("{asked} shows {it}: {told}")),
        );
        let is_refused = answer.as_ref().map_or(true, |it| it.get("Refused").is_some());
        let has_begun = !is_refused || told.contains(" failed: ");
        if !covered.allows(&request) && (has_begun || !(is_denied || action == "Release")) {
            breaches.push(format!("{asked} is not in Allow: {told}"));
        }
        if !(covered.lists("Allow", "Run") || covered.lists("Allow", "Release"))
            && told.contains("migrating")
        {
            breaches.push(format!("{asked} shows a log: {told}"));
        }
        generator.ids.extend(answer.iter().filter_map(|it| Some(it["Id"].as_str()?.to_owned())));
        outcomes.insert((action, answer.is_ok()));
        wait_secs(generator.one_of(&[0, 0, 5, 60])).await;
    }
    wait_secs(600).await;

    for call in world.sim.calls() {
        breaches.extend(
            covered.judge(&world, &call).err().map(|it| format!("{}: {it}", call.operation)),
        );
    }
    for queue in queues().iter().filter(|it| !before.contains(it)) {
        let name = queue.key.pk.rsplit('/').next().unwrap();
        let is_own = match queue.key.pk.split_once('#').unwrap() {
            ("lock", lock) => covered.has_lock(lock),
            ("service", arn) => covered.services.contains(name) && arn.contains("/prod/"),
            ("freeze", _) => covered.lists("Services", "anything") && name == "prod",
            _ => true,
        };
        // A freeze of a lock ends whoever waits for it, and they then leave their other queues.
        let is_emptied = covered.has_lock("bank-db") && name == "bank-web";
        breaches.extend((!is_own && !is_emptied).then(|| format!("{} was changed", queue.key.pk)));
    }
    for id in of_bank.iter().filter(|_| !covered.services.contains("bank-web")) {
        let error = world.status(id).await["Error"].take();
        let is_frozen_out = error["Code"] == "Frozen" && covered.has_lock("bank-db");
        breaches.extend(
            (!error.is_null() && !is_frozen_out).then(|| format!("{id} was ended: {error}")),
        );
    }
    if !breaches.is_empty() {
        breaches.insert(0, covered.spec.to_string());
    }
    breaches
}
