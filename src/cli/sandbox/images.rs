//! The sandbox's images, which are whatever the words in their tags say.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use gatepost_sim::Image;
use serde_json::Value;

use crate::app::Function;
use crate::cli::local::Local;
use crate::model::digest;

/// Also plays a CI system, which pushes over each tag that names no version just before a release.
pub fn set_up(local: &mut Local) {
    local.sim.describe_images(described);
    let releases = Arc::new(AtomicUsize::new(0));
    let pushes = Arc::clone(&releases);
    local.sim.on_pull(move |tag| if moves(tag) { pushes.load(Ordering::Relaxed) } else { 0 });
    local.on_request(move |function, payload| {
        releases.fetch_add(is_new_release(function, payload).into(), Ordering::Relaxed);
    });
}

fn moves(tag: &str) -> bool {
    tag.contains("latest") || !tag.contains(|c: char| c.is_ascii_digit())
}

fn described(tag: &str) -> Option<Image> {
    let mut image = Image { command: vec!["serve".into()], ..Image::default() };
    if tag.contains("armonly") {
        image.platforms = vec!["linux/arm64".into()];
    }
    if tag.contains("shell") {
        image.entry_point = vec!["sh".into(), "-c".into()];
    }
    let digits = tag.rsplit_once("-m").map(|(_, digits)| digits).unwrap_or_default();
    if !digits.is_empty() && digits.bytes().all(|it| it.is_ascii_digit()) {
        image.labels.insert("migrations".into(), digest(&digits));
    }
    (!tag.contains("missing")).then_some(image)
}

/// A request that comes again, with what its sender has inspected, is still the same release.
fn is_new_release(function: Function, payload: &str) -> bool {
    let Ok(Value::Object(request)) = serde_json::from_str(payload) else { return false };
    let field = |name| request.iter().find(|(key, _)| key.eq_ignore_ascii_case(name));
    let text = |name| field(name).and_then(|(_, value)| value.as_str()).unwrap_or_default();
    match function {
        Function::Api => {
            let inspected = field("Inspected").and_then(|(_, value)| value.as_object());
            text("Action").eq_ignore_ascii_case("Release")
                && inspected.is_none_or(serde_json::Map::is_empty)
        }
        Function::CloudFormation => {
            text("ResourceType") == "Custom::GatepostRelease" && text("RequestType") != "Delete"
        }
        Function::Controller | Function::Hook => false,
    }
}
