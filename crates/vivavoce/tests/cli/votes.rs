//! Which votes `judge agree` counts, and how it weighs them.

use serde_json::json;

use crate::support::*;
use crate::vendors::*;

#[test]
fn a_vote_on_other_answers_to_the_same_question_is_left_out() {
    let (dir, _server) = OPENAI.dir(crate::judge::scripted);
    dir.write_lines(
        "q.jsonl",
        (0..6).map(|n| json!({"question_id": n, "turns": [format!("Why {n}?")]})),
    );
    dir.viva("judge run q.jsonl -m openai:m7 -m openai:m4 --mode all-pairs --judge openai:fair --name judged").exits(0);
    dir.write_lines("votes.jsonl", (0..6).map(|n| {
        let said = |answer: String| json!([{"role": "user", "content": "Why?"}, {"role": "assistant", "content": answer}]);
        let (answer, winner) = if n < 4 { (format!("quality 7 on Why {n}?\n"), "model_b") } else { ("Another answer.".to_owned(), "model_a") };
        json!({"question_id": n, "turn": 1, "model_a": "openai:m4", "model_b": "openai:m7", "winner": winner,
            "conversation_a": said(format!("quality 4 on Why {n}?")), "conversation_b": said(answer)})
    }));
    let ran = dir.viva("judge agree --people votes.jsonl --verdicts judged --json");
    let report = ran.exits(0).says(&["2 votes were cast on other answers"]).json();
    let agreement = figure(&report, "agreement", "openai:fair");
    assert_eq!(json!([agreement["value"], agreement["n"]]), json!([1.0, 4]));
}

/// `x` wins half its battles with `peer` and nine in ten with `weak`, so 70% in all.
#[test]
fn a_corrected_win_rate_does_not_follow_the_pairs_that_people_saw_most() {
    let dir = TestDir::new();
    let rows = |counts: [usize; 2], is_judge: bool| {
        let battles = ["peer", "weak"].into_iter().zip([5, 9]).zip(counts).flat_map(
            |((rival, wins), count)| {
                (0..count).map(move |n| {
                    let has_won = if is_judge { n / 10 % 2 == 0 } else { n % 10 < wins };
                    format!("{rival}{n},x,{rival},model_{}\n", if has_won { "a" } else { "b" })
                })
            },
        );
        "question_id,model_a,model_b,winner\n".to_owned() + &String::from_iter(battles)
    };
    dir.write("judge.csv", rows([1000, 1000], true));
    let agree = "judge agree --people people.csv --verdicts judge.csv --json";
    dir.write("people.csv", rows([200, 20], false));
    let report = dir.viva(agree).exits(0).json();
    let corrected = figure(&report, "win_rate_corrected", "x");
    assert_near(&corrected["value"], 0.7, 1e-6);
    assert!(number(&corrected["low"]) < 0.63, "20 votes are few: {corrected}");

    dir.write("people.csv", rows([200, 2], false));
    let report = dir.viva(agree).exits(0).says(&["people seldom saw x"]).json();
    assert!(list(&report["metrics"]).iter().all(|metric| metric["subject"] != "x"));
}

#[test]
fn a_changed_model_inherits_no_votes() {
    let (dir, _server) = OPENAI.dir(crate::judge::scripted);
    let models = "-m openai:m7 -m openai:m4";
    crate::arena::cast_votes(&dir, models, 1);
    dir.write("viva.toml", "[models.'openai:m4']\nsystem = 'Be brief.'");
    dir.viva(&format!("arena serve {models} --port 0"))
        .exits(2)
        .says(&["openai:m4 or its settings have changed"]);
    crate::arena::cast_votes(&dir, &format!("{models} --name next"), 1);
}
