use std::process::{Child, Stdio};
use std::time::Duration;

use rusqlite::{Connection, OpenFlags};
use serde_json::{Value, json};

use crate::support::*;

const LONG_EXAM: &str = "exam run bank.jsonl --model @gpt2 --model @qwen3 --json";

fn desk_with_bank() -> TestDir {
    let dir = TestDir::new();
    dir.write_bank(150);
    dir
}

pub fn spawn(dir: &TestDir, arguments: &str) -> Child {
    dir.command(arguments).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

pub fn signal(dir: &TestDir, child: &Child, name: &str) {
    assert!(dir.program("kill").args([name, &child.id().to_string()]).status().unwrap().success());
}

fn stored(dir: &TestDir) -> i64 {
    let database =
        Connection::open_with_flags(dir.path(".viva/viva.db"), OpenFlags::SQLITE_OPEN_READ_WRITE);
    database
        .and_then(|database| {
            database.query_row("SELECT count(*) FROM records", [], |row| row.get(0))
        })
        .unwrap_or(0)
}

/// Starts a command, and returns once it has stored a few more records.
pub fn under_way(dir: &TestDir, arguments: &str) -> Child {
    let before = stored(dir);
    let mut child = spawn(dir, arguments);
    while stored(dir) < before + 5 {
        assert!(child.try_wait().unwrap().is_none(), "the run ended too soon");
        std::thread::sleep(Duration::from_millis(2));
    }
    child
}

/// All that a run found, without its id.
fn result(dir: &TestDir, run: &str) -> (Value, String) {
    let report = without_timing(dir.report(&format!("show {run}")));
    (report, dir.viva(&format!("export {run}")).exits(0).stdout)
}

#[test]
fn a_run_that_is_interrupted_and_killed_resumes_to_the_uninterrupted_result() {
    let clean = desk_with_bank();
    clean.viva(LONG_EXAM).exits(0);
    let dir = desk_with_bank();

    let child = under_way(&dir, LONG_EXAM);
    signal(&dir, &child, "-INT");
    let report =
        Ran::from(child.wait_with_output().unwrap()).exits(3).says(&["viva resume"]).json();
    assert_eq!(report["status"], "stopped");
    assert!(number(&report["counts"]["scored"]) < 300.0);

    std::fs::remove_file(dir.path("bank.jsonl")).unwrap();
    for _ in 0..3 {
        let mut child = under_way(&dir, "resume latest");
        child.kill().unwrap();
        child.wait().unwrap();
        assert_eq!(dir.report("runs")["runs"][0]["status"], "stopped");
    }
    assert_eq!(dir.report("resume latest --concurrency 3")["status"], "complete");
    assert_eq!(result(&dir, "latest"), result(&clean, "latest"));
    assert_eq!(dir.report("resume latest"), dir.report("show latest"));
}

#[test]
fn a_run_resumes_in_one_process_only_and_with_the_same_weights_only() {
    let dir = desk_with_bank();
    dir.copy_model("bloom", "model");
    let mut child = under_way(&dir, "exam run bank.jsonl --model model --model @gpt2");
    signal(&dir, &child, "-STOP");
    let (shown, resumed) = (dir.viva("show latest --json"), dir.viva("resume latest"));
    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!(shown.exits(0).json()["status"], "running");
    resumed.exits(2).says(&["another process"]);

    let mut weights = std::fs::read(dir.path("model/model.safetensors")).unwrap();
    weights.iter_mut().rev().skip(3).step_by(4).take(8000).for_each(|lowest| *lowest ^= 1);
    dir.write("model/model.safetensors", weights);
    dir.viva("resume latest").exits(2).says(&["files have changed"]);
}

#[test]
fn runs_that_start_together_share_a_new_store() {
    let dir = desk_with_bank();
    let children =
        Vec::from_iter((0..4).map(|_| {
            spawn(&dir, "exam run bank.jsonl --model @gpt2 --options 8 --no-cache --json")
        }));
    let ids =
        Vec::from_iter(children.into_iter().map(|child| {
            Ran::from(child.wait_with_output().unwrap()).exits(0).json()["run"].clone()
        }));
    assert_eq!(list(&dir.report("runs")["runs"]).len(), 4);
    assert_eq!(result(&dir, text(&ids[0])).0["counts"]["scored"], 150);
    assert!(ids.iter().all(|id| result(&dir, text(id)) == result(&dir, "latest")));
}

#[test]
fn a_disk_that_takes_no_more_stops_the_run_and_leaves_the_store_whole() {
    let dir = desk_with_bank();
    let exam = ["exam", "run", "bank.jsonl", "--model", &tiny("gpt2")];
    let limited = dir
        .program("bash")
        .args(["-c", "ulimit -f 600; exec \"$@\"", "-", env!("CARGO_BIN_EXE_viva")])
        .args(exam)
        .output();
    Ran::from(limited.unwrap()).exits(3).says(&["the disk is full", "intact", "viva resume"]);
    assert!((1..150).contains(&stored(&dir)));
    let check: String = Connection::open(dir.path(".viva/viva.db"))
        .unwrap()
        .query_row("PRAGMA integrity_check", [], |row| row.get(0))
        .unwrap();
    assert_eq!(check, "ok");

    let resumed = dir.report("resume latest")["run"].clone();
    dir.viva("exam run bank.jsonl --model @gpt2 --no-cache").exits(0);
    assert_eq!(result(&dir, text(&resumed)), result(&dir, "latest"));
}

#[test]
fn a_run_is_found_by_id_prefix_name_or_as_the_latest() {
    let mut dir = desk_with_bank();
    dir.set("VIVA_STORE", "elsewhere");
    dir.viva("show latest").exits(2).says(&["viva runs"]);
    assert!(!dir.path("elsewhere").exists());
    let exam = |flags: &str| {
        text(&dir.report(&format!("exam run bank.jsonl --model @gpt2 --limit 1 {flags}"))["run"])
            .to_owned()
    };
    let (first, second) = (exam("--name first --tag nightly"), exam(""));
    for (reference, id) in
        [(&*first, &first), (&first[..7], &first), ("first", &first), ("latest", &second)]
    {
        assert_eq!(dir.report(&format!("show {reference}"))["run"], *id);
    }
    assert_eq!(column(list(&dir.report("runs")["runs"]), "run"), [&second, &first]);
    assert_eq!(column(list(&dir.report("runs --tag nightly")["runs"]), "run"), [&first]);
    assert_eq!(dir.report("runs --store other")["runs"], json!([]));
}

#[test]
fn a_newer_or_foreign_store_is_refused_untouched() {
    let dir = desk_with_bank();
    let exam = "exam run bank.jsonl --model @gpt2 --limit 1";
    dir.viva(exam).exits(0);
    let change = |statement| {
        Connection::open(dir.path(".viva/viva.db")).unwrap().execute_batch(statement).unwrap()
    };
    change("UPDATE runs SET version = 99");
    dir.viva("show latest").exits(2).says(&["version 99", "Upgrade"]);
    change("PRAGMA user_version = 99");
    let before = std::fs::read(dir.path(".viva/viva.db")).unwrap();
    dir.viva(exam).exits(2).says(&["version 99", "Upgrade"]);
    assert!(std::fs::read(dir.path(".viva/viva.db")).unwrap() == before);

    dir.write("notes/viva.db", "not a database, and longer than its header would be".repeat(9));
    dir.viva("runs --store notes").exits(2).says(&["is not Viva's"]);
}

#[test]
fn exports_and_tables_keep_data_inert() {
    let dir = TestDir::new();
    dir.write_lines("bank.jsonl", [json!({"question": "=1+1 等于几？", "options": ["-2", "3"], "answer": "-2", "labels": ["<b>x|y</b>\u{1b}[31m"]})]);
    assert!(!dir.viva("exam run bank.jsonl --model @gpt2").exits(0).stdout.contains('\u{1b}'));

    dir.viva("export latest --out items.csv").exits(0);
    let sheet = std::fs::read_to_string(dir.path("items.csv")).unwrap();
    assert!(sheet.starts_with("\u{feff}id,subject,question,answer,top,rank,"));
    assert!(sheet.contains(",'=1+1 等于几？,-2,"), "{sheet}");

    let page = dir.viva("export latest --format md").exits(0).stdout;
    assert!(page.contains("| metric | value | 95% interval | chance | n |"));
    assert!(page.contains(r"| &lt;b>x\|y&lt;/b> \[31m |"), "{page}");
    assert_eq!(list(&dir.report("export latest")), dir.viva("export latest").lines());
    dir.viva("export latest --out bank.jsonl").exits(2).says(&["one of the run's inputs"]);
    dir.viva("export latest --out items.xlsx").exits(2).says(&["--format"]);
    dir.viva("export latest --out absent/items.csv").exits(2).says(&["absent/items.csv"]);
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let dir = TestDir::new();
    dir.write_bank(3000);
    let mut child = spawn(&dir, "bank convert bank.jsonl");
    drop(child.stdout.take());
    assert_eq!(Ran::from(child.wait_with_output().unwrap()).exits(0).stderr, "");
}

#[cfg(not(feature = "cluster"))]
#[test]
fn a_build_without_clusters_says_how_to_get_them() {
    for command in ["exam run -m @gpt2", "worker -m @gpt2"] {
        TestDir::new()
            .viva(&format!("{command} --cluster 127.0.0.1:1"))
            .exits(2)
            .says(&["--features cluster"]);
    }
}
