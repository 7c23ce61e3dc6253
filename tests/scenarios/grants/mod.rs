//! Grants, in an account that two applications share.

mod audit;
mod cases;
mod company;
mod generated;
mod values;

use std::collections::BTreeSet;

use gatepost::config::variable;

/// `GATEPOST_GRANTS` sets how many are generated.
#[test]
fn keep_generated_requests_inside_generated_grants() {
    let count = variable("GATEPOST_GRANTS").map_or(40, |it| it.parse().unwrap());
    let (mut failed, mut outcomes) = (Vec::new(), BTreeSet::new());
    for seed in 0..count {
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        let runtime = runtime.enable_all().start_paused(true).build().unwrap();
        let breaches = runtime.block_on(Box::pin(generated::play(seed, &mut outcomes)));
        if !breaches.is_empty() {
            println!("seed {seed}:\n  {}", breaches.join("\n  "));
            failed.push(seed);
        }
    }
    assert!(failed.is_empty(), "these seeds failed: {failed:?}");
    // A generator whose requests were all refused would prove nothing.
    let never: Vec<_> =
        values::actions().filter(|it| !outcomes.contains(&(it.clone(), true))).collect();
    assert_eq!(never, ["DeleteGrant", "ListGrants", "PutGrant"]);
}
