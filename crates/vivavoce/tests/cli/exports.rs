//! Other tools' formats, read by those tools' own packages.

use serde_json::json;

use crate::compare::{exam_items, field};
use crate::support::*;

fn python(dir: &TestDir, arguments: &[&str]) -> Ran {
    Ran::from(dir.program(&tool("python")).args(arguments).output().unwrap()).exits(0)
}

#[test]
fn inspect_reads_the_eval_log() {
    let (dir, _server) = field(10);
    exam_items(&dir, "run", "-m openai:patchy -m @gpt2 --repeats 2 --system Brief");
    dir.viva("export run --out run.eval").exits(2).says(&["--model", "a folder"]);
    dir.viva("export run --out run.eval --model openai:patchy").exits(0);
    dir.viva("export run --format inspect --out logs").exits(0);
    let script = beside_tests("python/read_inspect.py");
    let logs = python(&dir, &[script.to_str().unwrap(), "run.eval", "logs"]).lines();
    assert_eq!(column(&logs, "model").len(), 3);
    let mrr = &metric(&dir.report("show run"), "mrr", "all", "all")["value"].clone();
    assert_eq!(
        json!([logs[0]["model"], logs[0]["samples"], logs[0]["errors"], logs[0]["mrr"]]),
        json!(["openai:patchy", 20, 8, mrr])
    );
    assert!((number(&logs[0]["mean_of_samples"]) - number(mrr)).abs() < 1e-12);
    assert_eq!(
        (&logs[0]["roles"], &logs[0]["target"]),
        (&json!(["system", "user", "assistant"]), &json!("b9"))
    );
}

#[test]
fn every_eval_ever_validates_its_records() {
    let (dir, _server) = field(10);
    exam_items(&dir, "run", "-m openai:patchy -m @gpt2");
    dir.viva("export run --format eee --out .").exits(0);
    let verdicts = python(
        &dir,
        &["-m", "every_eval_ever", "validate", "--format", "json", "data/*/*/*/*.json*"],
    )
    .json();
    assert!(
        list(&verdicts).len() == 4 && list(&verdicts).iter().all(|file| file["valid"] == true),
        "{verdicts}"
    );

    let document = dir.viva("export run --format eee --model openai:patchy").exits(0).json();
    let (details, report) =
        (&document["evaluation_results"][0]["score_details"], dir.report("show run"));
    let mrr = metric(&report, "mrr", "all", "all");
    assert_eq!(
        (&details["score"], &details["uncertainty"]["confidence_interval"]["lower"]),
        (&mrr["value"], &mrr["low"])
    );
}
