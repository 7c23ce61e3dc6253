//! ECS's rules for a task definition, as far as they can be checked with no account.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::model::{
    ContainerDefinition, Definition, Document, Edits, Images, check_fargate_size, cpu_units, items,
    listed, memory_mib,
};
use crate::spec::names::UNREPLACED;
use crate::spec::{Name, Problems, excerpt};

/// Checks `document` as it will be with the release's `images`. `path` goes before each problem's.
pub fn check(document: &Document, images: &Images, path: &str, problems: &mut Problems) {
    let document = Edits::of_images(images.clone()).applied_to(document);
    let definition = &Definition::given(document.family().into(), document);
    let mut rules = Rules { definition, images, path, problems };
    rules.check_task();
    let (cpu, memory) = rules.check_size();
    if definition.containers.len() > Definition::MAX_CONTAINERS {
        return;
    }
    let mut names = BTreeSet::new();
    let both = definition.containers.iter().zip(definition.document.containers());
    for (index, (container, json)) in both.enumerate() {
        let at = format!("containerDefinitions[{index}]");
        if !names.insert(&container.name) {
            rules.refuse(&format!("{at}.name"), "is another container's name too");
        }
        rules.check_container(&at, container, memory);
        rules.check_dependencies(&at, container);
        rules.check_mounts_and_ports(&at, json);
        rules.check_resources(&at, json);
    }
    rules.check_total("cpu", cpu, |container| container.cpu);
    rules.check_total("memory", memory, |container| container.memory_reservation);
}

/// Advice for each rule that `definition` seems to break, where it is not certain that ECS enforces
/// the rule at registration. ECS is left to judge those.
pub fn likely_refusals(definition: &Definition) -> Vec<&'static str> {
    let any = |test: fn(&ContainerDefinition) -> bool| definition.containers.iter().any(test);
    let needs_a_role = definition.document.containers().iter().any(|container| {
        !items(&container["secrets"]).is_empty()
            || (definition.fargate && container["logConfiguration"]["logDriver"] == "awslogs")
    });
    let rules = [
        (
            any(|it| it.log_router) && !any(|it| it.logs_to_router),
            "it has a log router, so give a container the awsfirelens driver",
        ),
        (
            definition.memory.is_none() && any(|it| it.memory.or(it.memory_reservation).is_none()),
            "give the task a memory, or each container a memory or a memoryReservation",
        ),
        (
            needs_a_role && definition.execution_role.is_none(),
            "give it an executionRoleArn, which ECS needs to fetch secrets and to use awslogs on \
             Fargate",
        ),
    ];
    rules.into_iter().filter(|(is_broken, _)| *is_broken).map(|(_, advice)| advice).collect()
}

struct Rules<'a> {
    definition: &'a Definition,
    images: &'a Images,
    path: &'a str,
    problems: &'a mut Problems,
}

impl<'a> Rules<'a> {
    fn refuse(&mut self, field: &str, why: impl Into<String>) {
        self.problems.add(format!("{}.{field}", self.path), why);
    }

    fn note<T>(&mut self, field: &str, result: Result<T, String>) -> Option<T> {
        result.map_err(|why| self.refuse(field, why)).ok()
    }

    fn check_task(&mut self) {
        let Definition { containers, document, proxy, .. } = self.definition;
        self.note("family", Name::Family.check(document.family()));
        let (count, bytes, most) = (containers.len(), document.bytes(), Definition::MAX_CONTAINERS);
        if !(1..=most).contains(&count) {
            let why = format!("has {count} containers, and ECS takes from 1 to {most}");
            self.refuse("containerDefinitions", why);
        } else if !containers.iter().any(|container| container.essential) {
            self.refuse("containerDefinitions", "has no essential container");
        }
        if bytes > Document::MAX_BYTES {
            let why =
                format!("has {bytes} bytes with the release's images, and the limit is 64 KiB");
            self.problems.add(self.path, why);
        }
        if let Some(name) = proxy {
            self.container("proxyConfiguration.containerName", name);
        }
        if self.definition.fargate && !self.definition.awsvpc {
            self.refuse("networkMode", "must be awsvpc on Fargate");
        }
        for key in ["taskRoleArn", "executionRoleArn", "cpu", "memory"] {
            if document.json()[key].as_str().is_some_and(|role| role.contains("${")) {
                self.refuse(key, UNREPLACED);
            }
        }
    }

    /// Gives the task's CPU units and MiB, where it has them.
    fn check_size(&mut self) -> (Option<u32>, Option<u32>) {
        let Definition { cpu, memory, fargate, .. } = self.definition;
        for (key, size) in [("cpu", cpu), ("memory", memory)] {
            if *fargate && size.is_none() {
                self.refuse(key, "is required on Fargate");
            }
        }
        let [cpu, memory] = [cpu, memory].map(|it| it.as_ref().filter(|text| !text.contains("${")));
        let cpu = cpu.and_then(|text| self.note("cpu", cpu_units(text)));
        let memory = memory.and_then(|text| self.note("memory", memory_mib(text)));
        if let Some((cpu, memory)) = cpu.zip(memory).filter(|_| *fargate) {
            let no_such_size = |offer| format!("Fargate has no task of this size: {offer}");
            self.note("memory", check_fargate_size(cpu, memory).map_err(no_such_size));
        }
        (cpu, memory)
    }

    fn check_total(
        &mut self,
        key: &str,
        limit: Option<u32>,
        of: fn(&ContainerDefinition) -> Option<u32>,
    ) {
        let total: u64 = self.definition.containers.iter().filter_map(of).map(u64::from).sum();
        if limit.is_some_and(|limit| total > limit.into()) {
            self.refuse(key, format!("is less than the {total} that the containers reserve"));
        }
    }

    fn check_container(&mut self, at: &str, container: &ContainerDefinition, memory: Option<u32>) {
        let at = |field| format!("{at}.{field}");
        self.note(&at("name"), Name::Family.check(&container.name));
        let image = match container.image.as_str() {
            "" => Err("is required".to_owned()),
            // An image from `Image` or `Images` is checked under that key, and not again here.
            image if self.images.iter().any(|given| given == image) => Ok(()),
            image => Name::Image.check(image),
        };
        self.note(
            &at("image"),
            image.map_err(|why| {
                format!("{why}; set it here, or give this container an image in Images")
            }),
        );
        let exceeds =
            |part: Option<u32>, whole| part.zip(whole).is_some_and(|(it, most)| it > most);
        if exceeds(container.memory, memory) {
            self.refuse(&at("memory"), "is more than the task's memory");
        }
        if exceeds(container.memory_reservation, container.memory) {
            self.refuse(&at("memoryReservation"), "is more than the container's memory");
        }
        let longest = Definition::FARGATE_STOP_SECONDS;
        if self.definition.fargate && container.stop_timeout > Some(longest) {
            let why = format!("is past Fargate's limit of {longest} seconds");
            self.refuse(&at("stopTimeout"), why);
        }
        if container.logs_to_router && !self.definition.containers.iter().any(|it| it.log_router) {
            let why = "is awsfirelens, but no container has a firelensConfiguration";
            self.refuse(&at("logConfiguration.logDriver"), why);
        }
    }

    fn check_dependencies(&mut self, at: &str, container: &ContainerDefinition) {
        for (index, dependency) in container.depends_on.iter().enumerate() {
            let at = format!("{at}.dependsOn[{index}]");
            let Some(other) = self.container(&at, &dependency.container) else { continue };
            match dependency.condition.as_str() {
                "COMPLETE" | "SUCCESS" if other.essential => {
                    self.refuse(
                        &at,
                        "waits for an essential container to exit, which would stop the task",
                    );
                }
                "HEALTHY" if !other.health_check => {
                    self.refuse(&at, "waits for the health of a container that has no healthCheck");
                }
                _ => {}
            }
        }
        for (field, names) in
            [("links", &container.links), ("volumesFrom", &container.volumes_from)]
        {
            for name in names {
                self.container(&format!("{at}.{field}"), name);
            }
        }
        let mode = self.definition.document.json()["networkMode"].as_str();
        if !container.links.is_empty() && mode.is_some_and(|mode| mode != "bridge") {
            self.refuse(&format!("{at}.links"), "needs the networkMode bridge");
        }
        if self.definition.with_needs(container.needs()).contains(container.name.as_str()) {
            self.refuse(
                &format!("{at}.dependsOn"),
                "makes a cycle, so this container would wait for itself",
            );
        }
    }

    fn check_mounts_and_ports(&mut self, at: &str, container: &Value) {
        let volumes = items(&self.definition.document.json()["volumes"]);
        for (index, mount) in items(&container["mountPoints"]).iter().enumerate() {
            if !volumes.iter().any(|volume| volume["name"] == mount["sourceVolume"]) {
                let at = format!("{at}.mountPoints[{index}].sourceVolume");
                self.refuse(&at, "names none of the task's volumes");
            }
        }
        for (index, port) in items(&container["portMappings"]).iter().enumerate() {
            let host_port = port.get("hostPort").filter(|number| **number != 0);
            if self.definition.awsvpc && host_port.is_some_and(|it| *it != port["containerPort"]) {
                let at = format!("{at}.portMappings[{index}].hostPort");
                self.refuse(&at, "must be the containerPort under awsvpc");
            }
        }
    }

    fn check_resources(&mut self, at: &str, container: &Value) {
        for (index, resource) in items(&container["resourceRequirements"]).iter().enumerate() {
            if resource.get("value").or(resource.get("sharingStrategy")).is_none() {
                let at = format!("{at}.resourceRequirements[{index}].value");
                self.refuse(&at, "is required, or else sharingStrategy");
            }
        }
    }

    /// The container that the field `at` names.
    fn container(&mut self, at: &str, name: &str) -> Option<&'a ContainerDefinition> {
        let found = self.definition.container(name);
        if found.is_none() {
            let names = listed(self.definition.containers.iter().map(|it| excerpt(&it.name)));
            self.refuse(at, format!("{} is not among the containers: {names}", excerpt(name)));
        }
        found
    }
}
