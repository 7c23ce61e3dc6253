use super::*;

/// What runs with this entry point and command, and the variable `DB` set to `a b`.
async fn words(entry_point: &[&str], command: &[&str]) -> Vec<String> {
    let scene = Scene::new();
    let environment = json!([{"name": "DB", "value": "a b"}]);
    scene
        .define(json!({"entryPoint": entry_point, "command": command, "environment": environment}));
    scene.run().await;
    scene.sim.tasks()[0].container("app").words.clone()
}

#[tokio::test(start_paused = true)]
async fn a_shell_entry_point_runs_only_the_first_word_of_a_command() {
    for shell in [
        &["sh", "-c"][..],
        &["/bin/bash", "-lc"],
        &["bash", "-l", "-c"],
        &["bash", "-euo", "pipefail", "-c"],
        &["/usr/bin/env", "bash", "-c"],
        &["/sbin/tini", "--", "sh", "-c"],
        &["/opt/relay", "--signal", "QUIT", "--", "sh", "-c"],
    ] {
        assert_eq!(
            words(shell, &["python", "manage.py", "migrate"]).await,
            ["python"],
            "{shell:?}"
        );
        assert_eq!(words(shell, &["python manage.py"]).await, ["python", "manage.py"], "{shell:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn any_other_entry_point_takes_the_command_as_its_arguments() {
    assert_eq!(words(&[], &["rake", "a b"]).await, ["rake", "a b"]);
    assert_eq!(words(&["bundle", "exec"], &["rake"]).await, ["bundle", "exec", "rake"]);
    assert_eq!(words(&["sh", "/start.sh"], &["-c", "x"]).await, ["sh", "/start.sh", "-c", "x"]);
    assert_eq!(words(&["sh", "-c", r#"exec "$@""#, "--"], &["rake", "a b"]).await, ["rake", "a b"]);
    assert_eq!(words(&["sh", "-c", "serve"], &["rake"]).await, ["serve"]);
}

#[tokio::test(start_paused = true)]
async fn a_script_is_split_as_a_shell_would() {
    for (script, expected) in [
        (r#"a 'b c' "d \"e\"" f\ g '' 'it'\''s'"#, &["a", "b c", "d \"e\"", "f g", "", "it's"][..]),
        (r#"a $DB "${DB}" '$DB' $NONE"#, &["a", "a", "b", "a b", "$DB"]),
        ("a&&b 2>&1 || c # d\n\ne;", &["a", "&&", "b", "2>&1", "||", "c", ";", "e"]),
        ("sh -c 'exec a b' c", &["a", "b"]),
    ] {
        assert_eq!(words(&["sh", "-c"], &[script]).await, expected, "{script}");
    }
}
