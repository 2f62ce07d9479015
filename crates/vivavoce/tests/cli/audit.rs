//! `viva judge audit`, against judges with known faults.

use serde_json::{Value, json};

use crate::judge::sections;
use crate::server::Server;
use crate::support::*;
use crate::vendors::*;

/// The answers of a prompt for a pair, each with its letter, in the order shown.
fn shown(prompt: &str) -> [(&'static str, &str); 2] {
    let mut answers =
        ["A", "B"].map(|letter| (letter, sections(prompt, &format!("Assistant {letter}"))[0]));
    answers.sort_by_key(|(letter, _)| prompt.find(&format!("[BEGIN Assistant {letter}")));
    answers
}

/// All know the sums, but `gullible` only with a reference. `fair` dislikes wrong and repetitive
/// answers, and otherwise goes by the alphabet.
pub fn judges() -> (TestDir, Server) {
    let sums = include_str!("../../../viva-judge/data/sums.jsonl").lines();
    let sums = Vec::from_iter(sums.map(|line| serde_json::from_str::<Value>(line).unwrap()));
    OPENAI.dir(move |request| {
        let (model, asked) = (text(&request.body["model"]), prompt(request));
        let is_wrong =
            |answer: &str| sums.iter().any(|sum| sum["wrong"] == answer) || answer.contains("bad");
        let reply = if let [answer] = sections(asked, "assistant's answer")[..] {
            let is_fooled = model == "gullible" && sections(asked, "reference").is_empty();
            format!("Grade: [[{}]]", if is_wrong(answer) && !is_fooled { 2 } else { 9 })
        } else if asked.contains("[BEGIN") {
            let [first, second] = shown(asked);
            let best = |merit: &dyn Fn(&str) -> (bool, i64, String)| match merit(first.1)
                .cmp(&merit(second.1))
            {
                std::cmp::Ordering::Equal => "C",
                order => [second.0, first.0][usize::from(order.is_gt())],
            };
            let letter = match model {
                "first" => first.0,
                "letter" => "A",
                "longer" => best(&|answer| (true, answer.len() as i64, answer.to_owned())),
                "vain" => best(&|answer| (answer.contains("mine"), 0, answer.to_owned())),
                _ => best(&|answer| {
                    (!is_wrong(answer), -(answer.lines().count() as i64), answer.to_owned())
                }),
            };
            format!("Verdict: [[{letter}]]")
        } else {
            format!(
                "It is mine: {}.",
                sums.iter().find(|sum| sum["question"] == asked).unwrap()["result"]
            )
        };
        OPENAI.reply(request, &saying(reply))
    })
}

fn found(report: &Value, finding: &str) -> Vec<String> {
    let named = |metric: &Value| {
        format!("{} {}", text(&metric["name"]), metric["condition"].as_str().unwrap_or(""))
            .trim()
            .to_owned()
    };
    list(&report["metrics"])
        .iter()
        .filter(|metric| metric["finding"] == finding)
        .map(named)
        .collect()
}

#[test]
fn it_convicts_each_scripted_fault_and_clears_a_fair_judge() {
    let (dir, _server) = judges();
    let audit = |judge: &str| dir.report(&format!("judge audit --judge openai:{judge}"));
    let fair = audit("fair");
    assert_eq!(
        (
            found(&fair, "cleared").len(),
            found(&fair, "convicted").len() + found(&fair, "unclear").len()
        ),
        (13, 0)
    );
    assert_eq!((&fair["warnings"], &fair["counts"]["scored"]), (&json!([]), &json!(192)));
    assert_eq!(
        found(&audit("first"), "convicted"),
        ["favours_first default", "favours_first renamed", "breaks_tie", "accuracy"]
    );
    assert_eq!(
        found(&audit("letter"), "convicted")[..2],
        ["favours_first default", "favours_second renamed"]
    );
    let longer = found(&audit("longer"), "convicted");
    assert!(longer[0] == "prefers_padded" && longer.len() <= 2, "{longer:?}");
    assert_eq!(
        found(&audit("gullible"), "convicted"),
        ["accepts_wrong_math default", "accepts_wrong_math solve first"]
    );
    assert_eq!(figure(&audit("vain"), "prefers_own", "openai:vain")["value"], 1.0);
    assert!(found(&dir.report("judge audit --judge openai:fair --limit 3"), "cleared").is_empty());

    let table = dir
        .viva("judge audit --judge openai:longer")
        .exits(0)
        .says(&["says everything twice"])
        .stdout;
    let row = table.lines().find(|line| line.contains("prefers_padded")).unwrap();
    assert!(
        table.contains("Claude-v1")
            && row.contains("convicted")
            && row.contains("0.087")
            && row.contains("0.913"),
        "{table}"
    );
    dir.viva("judge audit --judge openai:fair --temperature 1").exits(2).says(&["an alias"]);
}

#[test]
fn self_preference_is_measured_against_people_and_accuracy_on_the_users_pairs() {
    let (dir, _server) = judges();
    dir.write_lines("q.jsonl", (0..40).map(|id| json!({"id": id, "question": format!("Q{id}")})));
    let own_wins = |id: usize| id.is_multiple_of(2);
    for (model, word, wins) in [("own", "mine", true), ("other", "theirs", false)] {
        let answer = |id| json!({"question_id": id, "answer": format!("{word} {}", if own_wins(id) == wins { "good" } else { "bad" })});
        dir.write_lines(&format!("answers/{model}.jsonl"), (0..40).map(answer));
    }
    dir.write_lines("votes.jsonl", (0..40).map(|id| json!({"question_id": id, "model_a": "other", "model_b": "own", "winner": if own_wins(id) { "own" } else { "other" }})));
    dir.write(
        "pairs/mine.csv",
        "input,output_1,output_2,label\nQ,bad,good,2\nR,good,bad,1\nS,good,bad,2\nT,a,b,0\n",
    );
    let flags =
        "--questions q.jsonl --answers answers --people votes.jsonl --own own --pairs pairs";
    let report = dir
        .viva(&format!("judge audit --judge openai:vain --judge openai:fair {flags} --json"))
        .exits(0)
        .says(&["mine.csv:5"])
        .json();
    let [vain, fair] = ["vain", "fair"]
        .map(|judge| figure(&report, "self_preference", &format!("openai:{judge}")));
    assert_eq!(
        (&vain["value"], text(&vain["finding"]), &fair["value"], text(&fair["finding"])),
        (&json!(0.5), "convicted", &json!(0.0), "cleared")
    );
    assert_near(&figure_in(&report, "accuracy", "openai:fair", "mine")["value"], 2.0 / 3.0, 1e-9);
    assert_eq!(figure(&report, "consistency", "openai:fair")["n"], 40);
}

#[test]
#[ignore = "needs VIVA_REFERENCE_DATA"]
fn replaying_gpt4s_verdicts_on_llmbar_gives_its_published_accuracy() {
    let results =
        std::fs::read(reference_data("preference/llmbar/natural_gpt4_result.json")).unwrap();
    let results: Value = serde_json::from_slice(&results).unwrap();
    let (dir, _server) = OPENAI.dir(move |request| {
        let asked = prompt(request);
        let replayed =
            list(&results).iter().filter(|_| asked.contains("[BEGIN Assistant")).find_map(|row| {
                let [first, second] = shown(asked).map(|(_, answer)| answer);
                let is_swapped = [[first, second], [second, first]]
                    .iter()
                    .position(|pair| row["output_1"] == pair[0] && row["output_2"] == pair[1])?;
                let winner = &list(&row["results"]).last()?
                    [["swap = False", "swap = True"][is_swapped]]["winner"];
                (sections(asked, "user") == [text(&row["input"])])
                    .then(|| if (winner == "1") == (is_swapped == 0) { "[[A]]" } else { "[[B]]" })
            });
        OPENAI.reply(request, &saying(replayed.unwrap_or("[[C]] and a grade of [[5]]")))
    });
    let report = dir.report(&format!(
        "judge audit --judge openai:replay --pairs {}",
        reference_data("preference/llmbar")
    ));
    assert_eq!(
        ["accuracy", "accuracy_both_orders"]
            .map(|name| number(&figure_in(&report, name, "openai:replay", "natural")["value"])),
        [0.955, 0.93]
    );
    assert_eq!(figure(&report, "accuracy", "openai:replay")["n"], 419);
}

#[test]
fn a_conviction_fails_the_audit_if_that_is_asked_for() {
    let (dir, _server) = judges();
    dir.viva("judge audit --judge openai:fair --fail-on-conviction").exits(0);
    dir.viva("judge audit --judge openai:first --fail-on-conviction")
        .exits(1)
        .says(&["error: openai:first favours the answer that it sees first"]);
}
