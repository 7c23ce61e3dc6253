//! Reading what a registry serves: indexes, manifests and configs, as OCI and Docker write them.
//!
//! Only the fields that decisions rest on are read, so an image whose other fields are odd is still
//! known. Each error follows "since", as the text of an unknown image does.
//!
//! <https://github.com/opencontainers/image-spec>

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::{Build, Platform, is_digest, json_bytes};

const CONFIG_TYPES: [&str; 2] =
    ["application/vnd.oci.image.config.v1+json", "application/vnd.docker.container.image.v1+json"];
const MAX_LABEL_BYTES: usize = 1024;
const MAX_LABELS_BYTES: usize = 8 * 1024;
/// Half of what a task definition may hold.
const MAX_PROGRAM_BYTES: usize = 32 * 1024;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Manifest {
    /// Those of its entries that may be builds for a platform that ECS has.
    Index(Vec<IndexEntry>),
    /// One build, with the digest of its config.
    Image { config: String },
    /// No container image, but a signature, a chart or a SOCI index.
    Artifact,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct IndexEntry {
    pub digest: String,
    /// Unstated if the index does not say.
    pub platform: Platform,
}

#[derive(Deserialize)]
struct WrittenManifest {
    manifests: Option<Vec<Descriptor>>,
    config: Option<Descriptor>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Descriptor {
    #[serde(default)]
    media_type: String,
    digest: String,
    platform: Option<WrittenPlatform>,
}

#[derive(Deserialize)]
struct WrittenPlatform {
    os: Option<String>,
    architecture: Option<String>,
}

#[derive(Deserialize)]
struct WrittenConfig {
    os: Option<String>,
    architecture: Option<String>,
    config: Option<Settings>,
}

/// Docker writes `null` for what an image does not set.
#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Settings {
    entrypoint: Option<Vec<String>>,
    cmd: Option<Vec<String>>,
    stop_signal: Option<String>,
    labels: Option<BTreeMap<String, String>>,
}

impl Manifest {
    /// Ask for all of these, or a registry may translate a manifest, and so change its digest.
    /// <https://github.com/aws/containers-roadmap/issues/1075>
    pub const MEDIA_TYPES: [&str; 4] = [
        "application/vnd.oci.image.index.v1+json",
        "application/vnd.oci.image.manifest.v1+json",
        "application/vnd.docker.distribution.manifest.list.v2+json",
        "application/vnd.docker.distribution.manifest.v2+json",
    ];
    /// ECR's limit.
    pub const MAX_BYTES: usize = 4 * 1024 * 1024;
    pub const MAX_CONFIG_BYTES: usize = 2 * 1024 * 1024;
    /// Enough for every version of Windows and variant of a processor.
    pub const MAX_BUILDS: usize = 16;

    pub fn read(bytes: &[u8]) -> Result<Self, String> {
        let WrittenManifest { manifests, config } = parse("manifest", bytes, Self::MAX_BYTES)?;
        match (manifests, config) {
            (Some(entries), _) => Self::index(entries),
            (_, Some(config)) if CONFIG_TYPES.contains(&config.media_type.as_str()) => {
                Ok(Self::Image { config: checked(config.digest)? })
            }
            (_, Some(_)) => Ok(Self::Artifact),
            (None, None) => Err("its manifest is of a kind that gatepost cannot read".into()),
        }
    }

    fn index(listed: Vec<Descriptor>) -> Result<Self, String> {
        let mut entries = Vec::new();
        for Descriptor { digest, platform: written, .. } in listed {
            let platform = written.map(|it| platform(it.os, it.architecture)).unwrap_or_default();
            // An attestation's platform is `unknown/unknown`.
            if ecs_has(&platform) {
                entries.push(IndexEntry { digest: checked(digest)?, platform });
            }
        }
        if entries.len() > Self::MAX_BUILDS {
            return Err(format!("its index lists more than {} builds", Self::MAX_BUILDS));
        }
        Ok(Self::Index(entries))
    }
}

impl Build {
    /// The build whose manifest has `digest`, from its config. A pull goes by the platform under
    /// which an index lists it, so `listed` wins unless it is unstated.
    pub fn read(digest: &str, listed: &Platform, config: &[u8]) -> Result<Self, String> {
        let WrittenConfig { os, architecture, config } =
            parse("config", config, Manifest::MAX_CONFIG_BYTES)?;
        let settings = config.unwrap_or_default();
        let build = Self {
            digest: digest.to_owned(),
            platform: if listed.is_unstated() {
                platform(os, architecture)
            } else {
                listed.clone()
            },
            entry_point: settings.entrypoint.unwrap_or_default(),
            command: settings.cmd.unwrap_or_default(),
            stop_signal: settings.stop_signal.filter(|signal| !signal.is_empty()),
            labels: settings.labels.unwrap_or_default(),
        };
        build.checked()
    }

    /// This build, fit to be stored and to go into a task definition. Labels that do not fit are
    /// left out. Words never are, since the rest would be another program.
    pub fn checked(mut self) -> Result<Self, String> {
        self.digest = checked(self.digest)?;
        let is_word =
            |text: &String| text.len() <= 32 && text.bytes().all(|it| it.is_ascii_graphic());
        let words = [&self.platform.system, &self.platform.processor, &self.stop_signal];
        if !words.into_iter().flatten().all(is_word) {
            return Err("its platform or stop signal is malformed".into());
        }
        if json_bytes(&(&self.entry_point, &self.command)) > MAX_PROGRAM_BYTES {
            return Err("its entry point and command are longer than 32 KiB".into());
        }
        let mut room = MAX_LABELS_BYTES;
        self.labels.retain(|name, value| {
            let bytes = json_bytes(&(name, &*value));
            let fits = bytes <= room.min(MAX_LABEL_BYTES);
            room -= if fits { bytes } else { 0 };
            fits
        });
        Ok(self)
    }
}

/// Serde's message is left out: it may quote a config, which holds the image's environment.
fn parse<T: DeserializeOwned>(what: &str, bytes: &[u8], limit: usize) -> Result<T, String> {
    if bytes.len() > limit {
        return Err(format!("its {what} is larger than {} MiB", limit >> 20));
    }
    serde_json::from_slice(bytes).map_err(|_| format!("its {what} is malformed"))
}

fn checked(digest: String) -> Result<String, String> {
    if is_digest(&digest) { Ok(digest) } else { Err("one of its digests is malformed".into()) }
}

fn platform(os: Option<String>, architecture: Option<String>) -> Platform {
    let processor = architecture.map(|word| match word.as_str() {
        "amd64" => "x86_64".to_owned(),
        "aarch64" => "arm64".to_owned(),
        _ => word,
    });
    let stated = |word: Option<String>| word.filter(|word| !word.is_empty());
    Platform { system: stated(os), processor: stated(processor) }
}

fn ecs_has(platform: &Platform) -> bool {
    matches!(platform.system.as_deref(), None | Some("linux" | "windows"))
        && matches!(platform.processor.as_deref(), None | Some("x86_64" | "arm64"))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn digest(digit: char) -> String {
        format!("sha256:{}", digit.to_string().repeat(64))
    }

    fn manifest(written: &Value) -> Result<Manifest, String> {
        Manifest::read(written.to_string().as_bytes())
    }

    fn build(settings: &Value) -> Result<Build, String> {
        let config = json!({"os": "linux", "architecture": "amd64", "config": settings});
        Build::read(&digest('a'), &Platform::default(), config.to_string().as_bytes())
    }

    #[test]
    fn an_index_keeps_only_the_platforms_that_ecs_has() {
        let entry = |digit, os, architecture| {
            let platform = json!({"os": os, "architecture": architecture});
            json!({"digest": digest(digit), "platform": platform})
        };
        let entries = [
            entry('1', "linux", "s390x"),
            entry('2', "linux", "amd64"),
            entry('3', "unknown", "unknown"),
            entry('4', "darwin", "arm64"),
            json!({"digest": digest('5')}),
        ];
        let x86 = Platform { system: Some("linux".into()), processor: Some("x86_64".into()) };
        let kept = vec![
            IndexEntry { digest: digest('2'), platform: x86 },
            IndexEntry { digest: digest('5'), platform: Platform::default() },
        ];
        assert_eq!(manifest(&json!({"manifests": entries})), Ok(Manifest::Index(kept)));
    }

    #[test]
    fn what_is_no_image_or_is_out_of_bounds_is_not_read_as_one() {
        let soci = json!({"mediaType": "application/vnd.amazon.soci.index.v2+json", "digest": ""});
        assert_eq!(manifest(&json!({"config": soci})), Ok(Manifest::Artifact));
        for (written, why) in [
            (json!({"schemaVersion": 1, "fsLayers": []}), "cannot read"),
            (json!({"manifests": [{"digest": "sha256:0a\n"}]}), "digests is malformed"),
            (json!({"manifests": vec![json!({"digest": digest('1')}); 17]}), "more than 16"),
            (json!({"manifests": [], "pad": " ".repeat(Manifest::MAX_BYTES)}), "larger than 4 MiB"),
        ] {
            assert!(manifest(&written).unwrap_err().contains(why), "{why}");
        }
    }

    #[test]
    fn nulls_in_a_config_mean_that_nothing_is_set() {
        let unset = json!({"Entrypoint": null, "Cmd": null, "Labels": null, "StopSignal": ""});
        assert_eq!(build(&unset).unwrap(), build(&Value::Null).unwrap());
    }

    #[test]
    fn labels_that_do_not_fit_are_left_out_and_words_never_are() {
        let mut labels: BTreeMap<_, _> =
            (0..100).map(|n| (format!("b{n}"), "x".repeat(500))).collect();
        labels.extend([("a".into(), "x".repeat(2000)), ("c".into(), "short".into())]);
        let kept = build(&json!({"Labels": labels})).unwrap().labels;
        assert!(json_bytes(&kept) <= MAX_LABELS_BYTES);
        assert_eq!(["a", "b0", "c"].map(|name| kept.contains_key(name)), [false, true, true]);

        assert!(build(&json!({"Cmd": ["x".repeat(MAX_PROGRAM_BYTES)]})).is_err());
        assert!(build(&json!({"StopSignal": "\u{1b}[2J"})).is_err());
    }
}
