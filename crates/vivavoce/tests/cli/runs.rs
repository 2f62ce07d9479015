use std::process::{Child, Stdio};
use std::time::Duration;

use rusqlite::{Connection, OpenFlags};
use serde_json::{Value, json};

use crate::support::*;

const LONG_EXAM: &str = "exam run bank.jsonl --model @gpt2 --model @qwen3 --json";

fn desk_with_bank() -> Desk {
    let desk = Desk::new();
    desk.write_bank(150);
    desk
}

pub fn spawn(desk: &Desk, arguments: &str) -> Child {
    desk.command(arguments).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

pub fn signal(desk: &Desk, child: &Child, name: &str) {
    assert!(desk.program("kill").args([name, &child.id().to_string()]).status().unwrap().success());
}

fn stored(desk: &Desk) -> i64 {
    let database =
        Connection::open_with_flags(desk.path(".viva/viva.db"), OpenFlags::SQLITE_OPEN_READ_WRITE);
    database
        .and_then(|database| {
            database.query_row("SELECT count(*) FROM records", [], |row| row.get(0))
        })
        .unwrap_or(0)
}

/// Starts a command, and returns once it has stored a few more records.
pub fn under_way(desk: &Desk, arguments: &str) -> Child {
    let before = stored(desk);
    let mut child = spawn(desk, arguments);
    while stored(desk) < before + 5 {
        assert!(child.try_wait().unwrap().is_none(), "the run ended too soon");
        std::thread::sleep(Duration::from_millis(2));
    }
    child
}

/// All that a run found, without its id.
fn result(desk: &Desk, run: &str) -> (Value, String) {
    let report = without_timing(desk.report(&format!("show {run}")));
    (report, desk.viva(&format!("export {run}")).exits(0).stdout)
}

#[test]
fn a_run_that_is_interrupted_and_killed_resumes_to_the_uninterrupted_result() {
    let clean = desk_with_bank();
    clean.viva(LONG_EXAM).exits(0);
    let desk = desk_with_bank();

    let child = under_way(&desk, LONG_EXAM);
    signal(&desk, &child, "-INT");
    let report =
        Ran::from(child.wait_with_output().unwrap()).exits(3).says(&["viva resume"]).json();
    assert_eq!(report["status"], "stopped");
    assert!(number(&report["counts"]["scored"]) < 300.0);

    std::fs::remove_file(desk.path("bank.jsonl")).unwrap();
    for _ in 0..3 {
        let mut child = under_way(&desk, "resume latest");
        child.kill().unwrap();
        child.wait().unwrap();
        assert_eq!(desk.report("runs")["runs"][0]["status"], "stopped");
    }
    assert_eq!(desk.report("resume latest --concurrency 3")["status"], "complete");
    assert_eq!(result(&desk, "latest"), result(&clean, "latest"));
    assert_eq!(desk.report("resume latest"), desk.report("show latest"));
}

#[test]
fn a_run_resumes_in_one_process_only_and_with_the_same_weights_only() {
    let desk = desk_with_bank();
    desk.copy_model("bloom", "model");
    let mut child = under_way(&desk, "exam run bank.jsonl --model model --model @gpt2");
    signal(&desk, &child, "-STOP");
    let (shown, resumed) = (desk.viva("show latest --json"), desk.viva("resume latest"));
    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!(shown.exits(0).json()["status"], "running");
    resumed.exits(2).says(&["another process"]);

    let mut weights = std::fs::read(desk.path("model/model.safetensors")).unwrap();
    weights.iter_mut().rev().skip(3).step_by(4).take(8000).for_each(|lowest| *lowest ^= 1);
    desk.write("model/model.safetensors", weights);
    desk.viva("resume latest").exits(2).says(&["files have changed"]);
}

#[test]
fn runs_that_start_together_share_a_new_store() {
    let desk = desk_with_bank();
    let children =
        Vec::from_iter((0..4).map(|_| {
            spawn(&desk, "exam run bank.jsonl --model @gpt2 --options 8 --no-cache --json")
        }));
    let ids =
        Vec::from_iter(children.into_iter().map(|child| {
            Ran::from(child.wait_with_output().unwrap()).exits(0).json()["run"].clone()
        }));
    assert_eq!(list(&desk.report("runs")["runs"]).len(), 4);
    assert_eq!(result(&desk, text(&ids[0])).0["counts"]["scored"], 150);
    assert!(ids.iter().all(|id| result(&desk, text(id)) == result(&desk, "latest")));
}

#[test]
fn a_disk_that_takes_no_more_stops_the_run_and_leaves_the_store_whole() {
    let desk = desk_with_bank();
    let exam = ["exam", "run", "bank.jsonl", "--model", &tiny("gpt2")];
    let limited = desk
        .program("bash")
        .args(["-c", "ulimit -f 600; exec \"$@\"", "-", env!("CARGO_BIN_EXE_viva")])
        .args(exam)
        .output();
    Ran::from(limited.unwrap()).exits(3).says(&["the disk is full", "intact", "viva resume"]);
    assert!((1..150).contains(&stored(&desk)));
    let check: String = Connection::open(desk.path(".viva/viva.db"))
        .unwrap()
        .query_row("PRAGMA integrity_check", [], |row| row.get(0))
        .unwrap();
    assert_eq!(check, "ok");

    let resumed = desk.report("resume latest")["run"].clone();
    desk.viva("exam run bank.jsonl --model @gpt2 --no-cache").exits(0);
    assert_eq!(result(&desk, text(&resumed)), result(&desk, "latest"));
}

#[test]
fn a_run_is_found_by_id_prefix_name_or_as_the_latest() {
    let mut desk = desk_with_bank();
    desk.set("VIVA_STORE", "elsewhere");
    desk.viva("show latest").exits(2).says(&["viva runs"]);
    assert!(!desk.path("elsewhere").exists());
    let exam = |flags: &str| {
        text(&desk.report(&format!("exam run bank.jsonl --model @gpt2 --limit 1 {flags}"))["run"])
            .to_owned()
    };
    let (first, second) = (exam("--name first --tag nightly"), exam(""));
    for (reference, id) in
        [(&*first, &first), (&first[..7], &first), ("first", &first), ("latest", &second)]
    {
        assert_eq!(desk.report(&format!("show {reference}"))["run"], *id);
    }
    assert_eq!(column(list(&desk.report("runs")["runs"]), "run"), [&second, &first]);
    assert_eq!(column(list(&desk.report("runs --tag nightly")["runs"]), "run"), [&first]);
    assert_eq!(desk.report("runs --store other")["runs"], json!([]));
}

#[test]
fn a_newer_or_foreign_store_is_refused_untouched() {
    let desk = desk_with_bank();
    let exam = "exam run bank.jsonl --model @gpt2 --limit 1";
    desk.viva(exam).exits(0);
    let change = |statement| {
        Connection::open(desk.path(".viva/viva.db")).unwrap().execute_batch(statement).unwrap()
    };
    change("UPDATE runs SET version = 99");
    desk.viva("show latest").exits(2).says(&["version 99", "upgrade"]);
    change("PRAGMA user_version = 99");
    let before = std::fs::read(desk.path(".viva/viva.db")).unwrap();
    desk.viva(exam).exits(2).says(&["version 99", "upgrade"]);
    assert!(std::fs::read(desk.path(".viva/viva.db")).unwrap() == before);

    desk.write("notes/viva.db", "not a database, and longer than its header would be".repeat(9));
    desk.viva("runs --store notes").exits(2).says(&["is not Viva's"]);
}

#[test]
fn exports_and_tables_keep_data_inert() {
    let desk = Desk::new();
    desk.write_lines("bank.jsonl", [json!({"question": "=1+1 等于几？", "options": ["-2", "3"], "answer": "-2", "labels": ["<b>x|y</b>\u{1b}[31m"]})]);
    assert!(!desk.viva("exam run bank.jsonl --model @gpt2").exits(0).stdout.contains('\u{1b}'));

    desk.viva("export latest --out items.csv").exits(0);
    let sheet = std::fs::read_to_string(desk.path("items.csv")).unwrap();
    assert!(sheet.starts_with("\u{feff}id,subject,question,answer,top,rank,"));
    assert!(sheet.contains(",'=1+1 等于几？,-2,"), "{sheet}");

    let page = desk.viva("export latest --format md").exits(0).stdout;
    assert!(page.contains("| metric | value | 95% interval | chance | n |"));
    assert!(page.contains(r"| &lt;b>x\|y&lt;/b> \[31m |"), "{page}");
    assert_eq!(list(&desk.report("export latest")), desk.viva("export latest").lines());
    desk.viva("export latest --out bank.jsonl").exits(2).says(&["one of the run's inputs"]);
    desk.viva("export latest --out items.xlsx").exits(2).says(&["--format"]);
    desk.viva("export latest --out absent/items.csv").exits(2).says(&["absent/items.csv"]);
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let desk = Desk::new();
    desk.write_bank(3000);
    let mut child = spawn(&desk, "bank convert bank.jsonl");
    drop(child.stdout.take());
    assert_eq!(Ran::from(child.wait_with_output().unwrap()).exits(0).stderr, "");
}

#[cfg(not(feature = "cluster"))]
#[test]
fn a_build_without_clusters_says_how_to_get_them() {
    for command in ["exam run -m @gpt2", "worker -m @gpt2"] {
        Desk::new()
            .viva(&format!("{command} --cluster 127.0.0.1:1"))
            .exits(2)
            .says(&["--features cluster"]);
    }
}
