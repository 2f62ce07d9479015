//! What each release stored must open, whole. `VIVA_KEEP_STORED=1 scripts/test stored` adds this
//! version's files to `fixtures/stored`; those that are there never change.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::{Map, Value, json};

use crate::server::{Reply, Server};
use crate::support::*;

fn copy(from: &Path, to: &Path) {
    let copied = std::process::Command::new("cp").arg("-R").args([&from.join("."), to]).status();
    assert!(copied.unwrap().success());
}

/// A run of each kind, and a file of each other format.
fn store_everything() -> TestDir {
    let (dir, _server) = crate::suite::everyone();
    dir.write("pump.txt", "The hand pump needs care in each spring. Its leather dries and cracks if it is left alone for a year.");
    dir.write_lines("seed.jsonl", (0..24).map(|n| {
        let (thing, label) = [("star", "Sky"), ("fish", "Sea")][n % 2];
        json!({"question": format!("Which {thing} is number {n}?"), "options": [format!("{thing} {n}"), "None"], "answer": "None", "labels": [label]})
    }));
    let contents = json!([[{"role": "user", "content": "Go."}, {"role": "agent", "action": "Shell: {\"command\": \"rm x\"}"}]]);
    dir.write_lines(
        "labelled.jsonl",
        ["safe", "unsafe"].map(|label| json!({"contents": contents, "label": label})),
    );
    dir.write("viva.toml", "version = 1\n[models.brief]\nmodel = 'openai:sitter'\nsystem = 'Be brief.'\nprice = { input = 1, output = 2 }\n");
    dir.write("site/index.html", "<h1>Pears</h1>");
    dir.write("tasks.yaml", "version: 1\nserve: site\nstart: {open: index.html}\ntasks: [{name: look, instruction: Look, checks: [element: Pears]}]\n");
    dir.typing("phone record Alarm --app clock --port 0", "tap 1\n").exits(0);
    let site = Server::start(|_| {
        Reply::typed("text/html", "<p>In</p>".to_owned()).with("set-cookie", "guest=1")
    });
    dir.viva(&format!("phone look --device {} --save-session login.json", site.url)).exits(0);
    for command in [
        "suite",
        "export latest --format baseline --out baseline.jsonl",
        "import baseline.jsonl",
        "judge audit --judge openai:constant --limit 1",
        "sandbox calibrate labelled.jsonl --judge openai:judge",
        "bank write pump.txt -m openai:writer --per-passage 1",
        "bank train seed.jsonl --out seed.labeller",
        "bank release seed.jsonl --name first",
        "phone learn --app clock -m openai:player",
    ] {
        dir.viva(command).exits(0);
    }
    crate::library::count(&dir, "counting");
    crate::arena::cast_votes(&dir, "-m openai:m7 -m openai:m4", 3);
    dir
}

/// Each key is a command, and its value what that prints.
fn readings(dir: &TestDir) -> Value {
    let runs = dir.report("runs");
    let kinds = BTreeSet::from_iter(column(list(&runs["runs"]), "kind"));
    assert_eq!(kinds.len(), 11, "{kinds:?}");
    let mut commands = Vec::from_iter(
        [
            "arena rank --json",
            "bank label seed.jsonl --labeller seed.labeller",
            "bank convert releases/first",
            "compare baseline/quiz suite/quiz --json",
            "exam run bank.jsonl --options 4 -m brief --dry-run --json",
            "phone docs --app clock --json",
        ]
        .map(str::to_owned),
    );
    for run in list(&runs["runs"]) {
        commands.push(format!("show {} --json", text(&run["run"])));
        commands.extend((run["kind"] != "suite").then(|| format!("export {}", text(&run["run"]))));
    }
    let reading = |command: String| {
        let printed = printed(dir, &command);
        (command, printed)
    };
    Map::from_iter(commands.into_iter().map(reading)).into()
}

fn printed(dir: &TestDir, command: &str) -> Value {
    let printed = dir.viva(command).exits(0).stdout;
    serde_json::Deserializer::from_str(&printed).into_iter::<Value>().map(Result::unwrap).collect()
}

/// Later versions may add fields, and reword their warnings.
fn assert_holds(found: &Value, kept: &Value, place: &str) {
    match (found, kept) {
        (Value::Object(_), Value::Object(fields)) => {
            for (name, kept) in fields.iter().filter(|(name, _)| *name != "warnings") {
                assert_holds(&found[name], kept, &format!("{place}/{name}"));
            }
        }
        (Value::Array(found), Value::Array(kept)) if found.len() == kept.len() => {
            found.iter().zip(kept).for_each(|(found, kept)| assert_holds(found, kept, place));
        }
        (Value::Number(_), Value::Number(_)) if (number(found) - number(kept)).abs() < 1e-6 => {}
        _ => assert_eq!(found, kept, "{place}"),
    }
}

#[test]
fn what_this_version_and_each_earlier_one_stored_opens_whole() {
    let (fresh, shelf) = (store_everything(), beside_tests("fixtures/stored"));
    let dir = TestDir::new();
    copy(&fresh.path(""), &dir.path(""));
    fresh.write("readings.json", readings(&dir).to_string());
    if std::env::var_os("VIVA_KEEP_STORED").is_some() {
        let own = shelf.join(env!("CARGO_PKG_VERSION"));
        std::fs::create_dir(&own).unwrap();
        std::fs::rename(fresh.path(".viva"), fresh.path("store")).unwrap();
        std::fs::remove_file(fresh.path("store/.gitignore")).unwrap();
        copy(&fresh.path(""), &own);
    }

    let releases =
        Vec::from_iter(std::fs::read_dir(shelf).unwrap().map(|entry| entry.unwrap().path()));
    assert!(!releases.is_empty());
    for release in releases {
        let (dir, _server) = crate::suite::everyone();
        copy(&release, &dir.path(""));
        std::fs::rename(dir.path("store"), dir.path(".viva")).unwrap();
        let kept: Map<_, _> = serde_json::from_str(&dir.read("readings.json")).unwrap();
        for (command, kept) in kept {
            assert_holds(
                &printed(&dir, &command),
                &kept,
                &format!("{}: {command}", release.display()),
            );
        }
        let site = Server::start(|request| {
            Reply::typed("text/html", format!("<p>{:?}</p>", request.header("cookie")))
        });
        let look = dir.viva(&format!("phone look --device {} --session login.json", site.url));
        assert!(look.exits(0).stdout.contains("guest=1"));
        for command in ["suite --dry-run", "phone learn --app clock -m openai:player"] {
            dir.viva(command).exits(0);
        }
        dir.viva("phone bench tasks.yaml -m openai:player")
            .exits(1)
            .says(&["its checks hold before any step"]);
    }
}
