//! The sizes of a task and of its containers, and which of them go together.

use serde::Deserialize;

const CPU_UNITS: std::ops::RangeInclusive<u32> = 128..=196_608;

/// CPU units, from text such as `512` or `0.5 vCPU`.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub struct Cpu(pub u32);

/// MiB, from text such as `512` or `2 GB`.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub struct Memory(pub u32);

impl TryFrom<String> for Cpu {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let units = units(&text, "vcpu").filter(|units| CPU_UNITS.contains(units));
        units.map(Self).ok_or_else(|| format!("Invalid 'cpu' setting for task: {text}"))
    }
}

impl TryFrom<String> for Memory {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let units = units(&text, "gb").filter(|units| *units > 0);
        units.map(Self).ok_or_else(|| format!("Invalid 'memory' setting for task: {text}"))
    }
}

/// A whole number of units, of which `large` names 1,024.
fn units(text: &str, large: &str) -> Option<u32> {
    match text.to_lowercase().strip_suffix(large) {
        Some(count) => (count.trim().parse::<f64>().ok()? * 1024.0).to_string().parse().ok(),
        None => text.parse().ok(),
    }
}

/// A task's sizes, after any overrides.
pub struct Sizes<'a> {
    pub cpu: Option<u32>,
    pub memory: Option<u32>,
    pub containers: Vec<Share<'a>>,
}

/// One container's part of a task.
pub struct Share<'a> {
    pub name: &'a str,
    pub cpu: u32,
    /// The hard limit.
    pub memory: Option<u32>,
    pub reservation: Option<u32>,
}

impl Sizes<'_> {
    /// Says in ECS's words what is wrong with them, if anything is.
    pub fn check(&self, on_fargate: bool) -> Result<(), String> {
        let above = |part: Option<u32>, whole: Option<u32>| {
            part.zip(whole).is_some_and(|(part, whole)| part > whole)
        };
        for Share { name, memory, reservation, .. } in &self.containers {
            if above(*memory, self.memory) {
                return Err(format!(
                    "The 'memory' setting for container '{name}' is greater than for the task."
                ));
            }
            if above(*reservation, *memory) {
                return Err(format!(
                    "Invalid setting for container '{name}'. 'memory' must be greater than or \
                     equal to 'memoryReservation'."
                ));
            }
        }
        let sum =
            |of: fn(&Share) -> u32| self.containers.iter().map(of).reduce(u32::saturating_add);
        for (part, total, whole, limit) in [
            ("cpu", sum(|it| it.cpu), "cpu", self.cpu),
            ("memoryReservation", sum(|it| it.reservation.unwrap_or(0)), "memory", self.memory),
        ] {
            if above(total, limit) {
                return Err(format!(
                    "The sum of all container '{part}' values cannot be greater than the value of \
                     the task '{whole}'."
                ));
            }
        }
        match self.cpu.zip(self.memory) {
            Some((cpu, memory)) if on_fargate && !fargate_offers(cpu, memory) => Err(format!(
                "No Fargate configuration exists for given values: {cpu} CPU, {memory} memory."
            )),
            _ => Ok(()),
        }
    }
}

fn fargate_offers(cpu: u32, memory: u32) -> bool {
    let (least, most, step) = match cpu {
        256 => return matches!(memory, 512 | 1024 | 2048),
        512 => (1, 4, 1),
        1024 => (2, 8, 1),
        2048 => (4, 16, 1),
        4096 => (8, 30, 1),
        8192 => (16, 60, 4),
        16384 => (32, 120, 8),
        _ => return false,
    };
    memory.is_multiple_of(step * 1024) && (least..=most).contains(&(memory / 1024))
}
