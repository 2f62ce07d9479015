//! Other tools' formats, read by those tools' own packages.

use serde_json::json;

use crate::compare::{field, sit};
use crate::support::*;

fn python(desk: &Desk, arguments: &[&str]) -> Ran {
    Ran::from(desk.program(&tool("python")).args(arguments).output().unwrap()).exits(0)
}

#[test]
fn inspect_reads_the_eval_log() {
    let (desk, _server) = field(10);
    sit(&desk, "run", "-m openai:patchy -m @gpt2 --repeats 2 --system Brief");
    desk.viva("export run --out run.eval").exits(2).says(&["--model", "a folder"]);
    desk.viva("export run --out run.eval --model openai:patchy").exits(0);
    desk.viva("export run --format inspect --out logs").exits(0);
    let script = beside_tests("python/read_inspect.py");
    let logs = python(&desk, &[script.to_str().unwrap(), "run.eval", "logs"]).lines();
    assert_eq!(column(&logs, "model").len(), 3);
    let mrr = &metric(&desk.report("show run"), "mrr", "all", "all")["value"].clone();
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
    let (desk, _server) = field(10);
    sit(&desk, "run", "-m openai:patchy -m @gpt2");
    desk.viva("export run --format eee --out .").exits(0);
    let verdicts = python(
        &desk,
        &["-m", "every_eval_ever", "validate", "--format", "json", "data/*/*/*/*.json*"],
    )
    .json();
    assert!(
        list(&verdicts).len() == 4 && list(&verdicts).iter().all(|file| file["valid"] == true),
        "{verdicts}"
    );

    let document = desk.viva("export run --format eee --model openai:patchy").exits(0).json();
    let (details, report) =
        (&document["evaluation_results"][0]["score_details"], desk.report("show run"));
    let mrr = metric(&report, "mrr", "all", "all");
    assert_eq!(
        (&details["score"], &details["uncertainty"]["confidence_interval"]["lower"]),
        (&mrr["value"], &mrr["low"])
    );
}
