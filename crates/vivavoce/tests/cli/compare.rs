use serde_json::{Value, json};

use crate::server::Server;
use crate::support::*;
use crate::vendors::*;

/// `base` is right on four questions in five. `lopsided` gains on even questions and loses on
/// odd ones, `patchy` overflows on some, and `coin…` each guess in their own way.
pub fn field(questions: usize) -> (TestDir, Server) {
    let (dir, server) = OPENAI.dir(|request| {
        let (number, model) = (question(request), text(&request.body["model"]));
        let luck = viva_stats::SeededRng::new(0, model, &number.to_string()).unit();
        let is_right = match model {
            "patchy" if number < 4 => return OPENAI.error(400, "maximum context length"),
            "even" if number % 2 == 1 => return OPENAI.error(400, "maximum context length"),
            "base" | "patchy" | "even" => number % 10 < 8,
            "lopsided" => number % 2 == 0 || number % 10 < 5,
            "weak" => number % 10 < 3,
            _ => luck < 0.5,
        };
        let first = if is_right { right_number(request) } else { right_number(request) % 4 + 1 };
        OPENAI.reply(request, &saying(first.to_string()))
    });
    dir.write_bank(questions);
    (dir, server)
}

pub fn exam_items(dir: &TestDir, name: &str, arguments: &str) {
    dir.viva(&format!("exam run bank.jsonl --options 4 --name {name} {arguments}")).exits(0);
}

#[test]
fn a_loss_in_one_group_fails_the_gate_though_the_whole_is_within_the_margin() {
    let (dir, _server) = field(300);
    exam_items(&dir, "before", "-m openai:base");
    exam_items(&dir, "after", "-m openai:lopsided");
    let report = dir.report("compare before after");
    let figures = |group: (&str, &str)| {
        let hit = metric(&report, "hit@1", group.0, group.1);
        ((number(&hit["value"]) * 1e3).round(), text(&hit["verdict"]), number(&hit["n"]))
    };
    assert_eq!(
        [("all", "all"), ("label", "Even"), ("label", "Odd")].map(figures),
        [(-100.0, "worse", 300.0), (200.0, "better", 150.0), (-400.0, "worse", 150.0)]
    );
    let rank = metric(&report, "mean_rank", "label", "Even");
    assert!(
        number(&rank["value"]) < 0.0
            && rank["verdict"] == "better"
            && number(&rank["p"]) > number(&rank["p_uncorrected"])
    );
    let changes = list(&report["pairs"][0]["changes"]);
    assert_eq!(
        column(changes, "id"),
        ["q5", "q7", "q15", "q17", "q25", "q8", "q18", "q28", "q38", "q48"]
    );
    assert_eq!((text(&changes[0]["question"]), &report["warnings"]), ("Q5?", &json!([])));

    let gate = "compare before after --fail-on-regression";
    dir.viva(&format!("{gate} --margin 0.2")).exits(1).says(&["hit@1 in Odd changed by -0.400"]);
    dir.viva(&format!("{gate} --margin 0.39")).exits(0);
    dir.viva(&format!("{gate} --metric hit@4")).exits(0);
    assert!(
        dir.viva("compare before after --markdown")
            .stdout
            .contains("| Odd: hit@1 | worse | 0.800 | 0.400 | -0.400 |")
    );
}

#[test]
fn a_gain_or_no_change_passes_and_an_unclear_result_says_what_would_settle_it() {
    let (dir, _server) = field(100);
    exam_items(&dir, "weak", "-m openai:weak");
    exam_items(&dir, "base", "-m openai:base");
    dir.viva("compare weak base --fail-on-regression").exits(0);
    dir.viva("compare base weak --fail-on-regression").exits(1);
    for same in list(&dir.report("compare base base --fail-on-regression")["metrics"]) {
        assert!(
            same["value"] == 0.0
                && same["p"] == 1.0
                && number(&same["low"]) < 0.0
                && number(&same["high"]) > 0.0
        );
    }
    exam_items(&dir, "coins", "-m openai:coin3 -m openai:coin2");
    let mrr = metric(&dir.report("compare coins"), "mrr", "all", "all").clone();
    assert!(
        mrr["verdict"] == "unclear"
            && mrr["subject"] == "openai:coin2"
            && number(&mrr["more_items"]) > 0.0
    );
}

#[test]
fn models_are_chosen_by_run_or_by_name() {
    let (dir, _server) = field(20);
    exam_items(&dir, "one", "-m openai:base -m openai:weak -m openai:coin");
    exam_items(&dir, "two", "-m openai:weak -m openai:base");
    exam_items(&dir, "three", "-m openai:lopsided");
    let pairs = |arguments: &str| {
        let report = dir.report(&format!("compare {arguments}"));
        let label = |pair: &Value| {
            format!("{} > {}", text(&pair["baseline"]["label"]), text(&pair["candidate"]["label"]))
        };
        Vec::from_iter(list(&report["pairs"]).iter().map(label)).join("; ").replace("openai:", "")
    };
    assert_eq!(pairs("one"), "base in one > weak in one; base in one > coin in one");
    assert_eq!(pairs("one:weak one:openai:coin"), "weak in one > coin in one");
    assert_eq!(pairs("one two"), "weak in one > weak in two; base in one > base in two");
    assert_eq!(
        pairs("latest openai:coin two:base"),
        "lopsided in three > coin in one; lopsided in three > base in two"
    );
    for (arguments, words) in [
        ("one three", "Name the baseline"),
        ("three", "only one model"),
        ("one:openai three", "no one model"),
        ("absent three", "viva runs"),
        ("two --metric f1", "Choose from mrr"),
    ] {
        dir.viva(&format!("compare {arguments}")).exits(2).says(&[words]);
    }
}

#[test]
fn what_is_left_out_and_what_else_differs_is_said() {
    let (dir, _server) = field(30);
    exam_items(&dir, "before", "-m openai:base");
    let bank = std::fs::read_to_string(dir.path("bank.jsonl")).unwrap();
    dir.write("bank.jsonl", bank.replace("Q9?", "Q9? Really?").replace("\"q10\"", "\"new\""));
    exam_items(&dir, "after", "-m openai:patchy --seed 1");
    let report = dir
        .viva("compare before after --json")
        .exits(0)
        .says(&["the bank differs", "`seed` differs", "4 unscored in the candidate"])
        .json();
    let left_out = json!({"only_in_baseline": 1, "only_in_candidate": 1, "unscored_in_baseline": 0, "unscored_in_candidate": 4, "reworded": 1});
    assert_eq!(
        (&report["pairs"][0]["left_out"], &metric(&report, "mrr", "all", "all")["n"]),
        (&left_out, &json!(24))
    );
    exam_items(&dir, "local", "-m @gpt2 --seed 1");
    dir.viva("compare after local").exits(0).says(&["the method differs", "the prompt differs"]);

    dir.write("bank.jsonl", bank.replace("\"id\":\"q", "\"id\":\"other"));
    exam_items(&dir, "other", "-m openai:base");
    dir.viva("compare before other").exits(2).says(&["no scored item in common"]);

    let database = rusqlite::Connection::open(dir.path(".viva/viva.db")).unwrap();
    database.execute_batch("UPDATE runs SET complete = 0 WHERE name = 'after'").unwrap();
    dir.viva("compare before after --fail-on-regression").exits(3).says(&["unfinished run"]);
    for file in
        std::fs::read_dir(dir.path(".viva/digests")).unwrap().map(|file| file.unwrap().path())
    {
        let bytes = std::fs::read(&file).unwrap();
        std::fs::write(&file, &bytes[..bytes.len() - 99]).unwrap();
    }
    assert_eq!(dir.report("compare before after")["metrics"], report["metrics"]);
}

#[test]
fn repeats_do_not_narrow_a_comparison() {
    let (dir, _server) = field(40);
    let [once, thrice] = [1, 3].map(|repeats| {
        exam_items(&dir, "run", &format!("-m openai:base -m openai:weak --repeats {repeats}"));
        let hit = metric(&dir.report("compare latest"), "hit@1", "all", "all").clone();
        json!([hit["n"], hit["low"], hit["high"]])
    });
    assert_eq!(once, thrice);
}

#[test]
fn a_run_of_several_models_says_which_can_be_told_apart() {
    let (dir, _server) = field(200);
    exam_items(&dir, "field", "-m openai:weak -m openai:base -m openai:patchy -m @gpt2");
    let report = dir.report("show field");
    let [standings] = list(&report["standings"]) else { panic!("{}", report["standings"]) };
    assert_eq!(texts(&standings["models"]), ["openai:base", "openai:patchy", "openai:weak"]);
    assert_eq!(
        Vec::from_iter(
            list(&standings["pairs"]).iter().map(|pair| pair["distinguishable"] == true)
        ),
        [false, true, true]
    );
    // Two models stand half of the way from right to wrong above the third.
    let spread = 0.5 * (1.0 - 13.0 / 36.0) / 3_f64.sqrt();
    assert!(
        (number(&standings["spread"]["low"])..number(&standings["spread"]["high"]))
            .contains(&spread)
    );
    assert!(dir.viva("show field").stdout.contains("cannot be told from"));
}

#[test]
fn the_gate_is_not_fooled_by_a_lost_group_a_new_answer_key_or_a_missing_model() {
    let (dir, _server) = field(40);
    exam_items(&dir, "before", "-m openai:base -m openai:weak");
    exam_items(&dir, "even", "-m openai:even");
    dir.viva("compare before:base even --fail-on-regression")
        .exits(1)
        .says(&["every item unscored in Odd"]);

    let bank = std::fs::read_to_string(dir.path("bank.jsonl")).unwrap();
    dir.write("bank.jsonl", bank.replace("\"answer\":\"a", "\"answer\":\"b"));
    exam_items(&dir, "after", "-m openai:base --system Terse");
    let said = [
        "10 whose question or right answer differs",
        "openai:weak in before has no candidate",
        "system prompt differs",
    ];
    let report = dir
        .viva("compare before after after --fail-on-regression --json")
        .exits(1)
        .says(&said)
        .json();
    assert_eq!(list(&report["pairs"]).len(), 1);
}
