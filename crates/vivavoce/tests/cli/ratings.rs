//! `viva arena rank`.

use serde_json::{Value, json};

use crate::support::*;

fn rank(arguments: &str) -> Value {
    TestDir::new()
        .report(&format!("arena rank {}", arguments.replace('~', &reference_data("preference"))))
}

fn reach(metric: &Value) -> f64 {
    (number(&metric["high"]) - number(&metric["low"])) / 2.0
}

#[test]
#[ignore = "needs VIVA_REFERENCE_DATA"]
fn published_votes_give_the_published_ratings_intervals_and_ranks() {
    let check = |report: &Value, name, model: &str, expected: &str| {
        assert_near(&figure(report, name, model)["value"], expected.parse().unwrap(), 0.01);
    };
    let [people, judge] =
        ["human", "gpt4_pair"].map(|file| rank(&format!("~/mt_bench_votes/{file}.jsonl")));
    let tables = ["Win rate: turn 1", "## 5.", "## 6."].map(published_table);
    assert_eq!(tables.each_ref().map(Vec::len), [6, 20, 12]);
    for row in &tables[0] {
        check(&people, "rating", &row[0], &row[1]);
        check(&judge, "rating", &row[0], &row[2]);
    }
    let arena = rank("~/arena_33k/human.jsonl.gz --elo");
    for row in &tables[1] {
        [("elo", 2), ("rating", 3), ("rank", 5)]
            .into_iter()
            .for_each(|(name, cell)| check(&arena, name, &row[0], &row[cell]));
        let rating = figure(&arena, "rating", &row[0]);
        assert_near(&json!(reach(rating)), row[4].parse().unwrap(), 0.01);
        assert_eq!(rating["n"].to_string(), row[1]);
    }
    let counted = rank("~/arena_counts --anchor mixtral-8x7b-instruct-v0.1=1114");
    assert_eq!(counted["counts"]["scored"], 1_670_250);
    for row in &tables[2] {
        check(&counted, "rating", &row[1], &row[2]);
        assert_eq!(counted["metrics"][row[0].parse::<usize>().unwrap() - 1]["subject"], row[1]);
    }

    let styled = rank(
        "~/mt_bench_votes/human.jsonl --turn 1 --style-control --answers ~/mt_bench_votes/model_answer",
    );
    assert_eq!(
        (&styled["counts"]["scored"], &styled["counts"]["unscored"]),
        (&json!(1686), &json!(3))
    );
    let expected = "gpt-4 1166.09 claude-v1 1081.17 gpt-3.5-turbo 1081.35 vicuna-13b-v1.2 1004.06 alpaca-13b 884.91 llama-13b 782.42";
    Vec::from_iter(expected.split(' '))
        .chunks(2)
        .for_each(|pair| check(&styled, "rating", pair[0], pair[1]));
    for (feature, coefficient) in
        [("length", 0.1932), ("headers", 0.0), ("lists", 0.0077), ("bold", 0.0)]
    {
        assert_near(&figure(&styled, "style_coefficient", feature)["value"], coefficient, 0.0001);
    }
}

#[test]
#[ignore = "needs VIVA_REFERENCE_DATA"]
fn the_bootstrap_agrees_with_the_sandwich_over_votes_and_over_questions() {
    for votes in
        ["~/arena_33k/human.jsonl.gz --anchor vicuna-13b=1000", "~/mt_bench_votes/human.jsonl"]
    {
        let [sandwich, bootstrap] =
            ["", "--bootstrap 1000"].map(|flag| rank(&format!("{votes} {flag}")));
        for model in ["gpt-4", "claude-v1", "llama-13b"] {
            let [sandwich, bootstrap] =
                [&sandwich, &bootstrap].map(|report| figure(report, "rating", model));
            assert_eq!(sandwich["value"], bootstrap["value"]);
            assert!(
                (0.9..1.1).contains(&(reach(bootstrap) / reach(sandwich))),
                "{sandwich} {bootstrap}"
            );
        }
    }
}

/// x beats y three times, loses once, and ties twice: odds of two to one.
#[test]
fn every_layout_and_spelling_gives_the_same_ratings() {
    let dir = TestDir::new();
    let outcomes = [0, 0, 0, 1, 2, 3];
    let lines = |row: &dyn Fn(usize) -> String| outcomes.map(row).join("\n");
    let spelled =
        |names: [&'static str; 4]| move |outcome: usize| format!("x;y;{}", names[outcome]);
    let raw = |outcome: usize| {
        let vote = ["leftvote", "rightvote", "tievote", "bothbad_vote"][outcome];
        json!({"type": vote, "models": ["", ""], "states": [{"model_name": "x"}, {"model_name": "y"}]}).to_string()
    };
    let judged = |outcome: usize| {
        let [first, second] =
            [["model_2"; 2], ["model_1"; 2], ["model_1", "model_2"], ["tie", "model_1"]][outcome];
        json!({"model_1": "y", "model_2": "x", "g1_winner": first, "g2_winner": second, "judge": ["j", "pair"]}).to_string()
    };
    for (name, content) in [
        (
            "fastchat.csv",
            format!(
                "model_a;model_b;winner\n{}",
                lines(&spelled(["model_a", "model_b", "tie", "tie (bothbad)"]))
            ),
        ),
        (
            "sheet.csv",
            format!(
                "Our votes\n\nLeft;Right;Winner\n;;\n{}",
                lines(&spelled(["LEFT", " right", "tie (inconsistent)", "both_bad"]))
            ),
        ),
        (
            "names.csv",
            format!("Model A;Model B;Vote\n{}", lines(&spelled(["x", "y", "Draw", "Both bad"]))),
        ),
        (
            "one-hot.csv",
            format!(
                "model_a;model_b;winner_model_a;winner_model_b;winner_tie\n{}",
                lines(&spelled(["1;0;0", "0;1.0;0", "FALSE;;TRUE", "0;0;1"]))
            ),
        ),
        ("raw.jsonl", lines(&raw)),
        ("judged.jsonl", lines(&judged)),
        (
            "counts.json",
            json!({"models": ["y", "x"], "X": [[1, 0]], "Y": [[3, 1, 1, 1]]}).to_string(),
        ),
    ] {
        dir.write(name, content);
        let report = dir.report(&format!("arena rank {name} --anchor y=0"));
        assert_eq!(
            report["counts"],
            json!({"items": 6, "scored": 6, "unscored": 0, "rejected": 0}),
            "{name}"
        );
        assert_near(&figure(&report, "rating", "x")["value"], 400.0 * 2_f64.log10(), 1e-4);
    }
    dir.viva("arena rank counts.json --elo").exits(2).says(&["Leave --elo out"]);
    dir.viva("arena rank counts.json --anchor z=1").exits(2).says(&["Choose one of x, y"]);
    dir.viva("arena rank counts.json --style-control").exits(2).says(&["--answers"]);
    dir.viva("arena rank").exits(2).says(&["holds no votes"]);
}

#[test]
fn a_sheet_s_counts_may_group_their_digits_and_its_categories_vary_in_case() {
    let dir = TestDir::new();
    let rows = "x;y;left;1,200;chat\nx;y;right;1.000.000;CHAT\nx;y;tie;3 000;Chat\nx;y;tie;4,0;code\nx;y;tie;2,000;code";
    dir.write("votes.csv", format!("left;right;winner;count;category\n{rows}"));
    let ran = dir.viva("arena rank votes.csv --by category --json").exits(0);
    let report = ran.says(&["votes.csv:6: the count 2,000 may be 2 or 2000"]).json();
    assert_eq!(report["counts"]["items"], 1_004_204);
    let groups = list(&report["metrics"]).iter().filter_map(|metric| metric["group"].as_str());
    assert_eq!(std::collections::BTreeSet::from_iter(groups), ["all", "chat", "code"].into());
}

#[test]
fn an_unknown_winner_is_refused_with_its_line_and_is_no_tie() {
    let dir = TestDir::new();
    dir.write("votes.csv", "model_a,model_b,winner,type\nx,y,left\nx,y,0\nx,y,\u{1b}[2Jmodel_c\nx,y,,tie\nx,,tie\nx,x,left\nx,y,right\nx,y,left\n");
    let ran = dir.viva("arena rank votes.csv --json").exits(0).says(&[
        "votes.csv:3: the winner \"0\"",
        "votes.csv:4:",
        "votes.csv:5: the row names no winner",
        "votes.csv:6:",
    ]);
    assert_eq!(
        ran.json()["counts"],
        json!({"items": 4, "scored": 3, "unscored": 1, "rejected": 4})
    );
    assert!(!ran.stderr.contains('\u{1b}'));
    for (content, cause) in [
        (
            "model_a,model_b,winner_model_a,winner_model_b,winner_tie\nx,y,1,1,0\n",
            "bad.csv:2: of winner_model_a",
        ),
        ("x,y,tie\n", "Add a header"),
        ("{\"models\": [\"x\"], \"X\": [[0, 1]], \"Y\": [[1, 1, 1]]}", "X[0]"),
    ] {
        dir.write("bad.csv", content);
        dir.viva("arena rank bad.csv").exits(2).says(&[cause]);
    }
}

#[test]
fn unbeaten_disconnected_and_ever_tied_models_get_finite_ratings_with_wide_intervals() {
    let dir = TestDir::new();
    let rows =
        ["champ,x,left\n".repeat(20), "x,y,left\nx,y,right\n".repeat(10), "p,q,tie\n".repeat(30)];
    dir.write("votes.csv", format!("left,right,winner\n{}", rows.concat()));
    for flags in ["", "--bootstrap 200"] {
        let ran = dir.viva(&format!("arena rank votes.csv --json {flags}")).exits(0);
        let report = ran.says(&["champ is unbeaten", "2 disconnected groups", "(p, q)"]).json();
        let [champ, p] = ["champ", "p"].map(|model| figure(&report, "rating", model));
        assert!(
            (1200.0..1600.0).contains(&number(&champ["value"]))
                && (100.0..400.0).contains(&reach(champ)),
            "{champ}"
        );
        assert!(number(&p["value"]) == 1000.0 && reach(p) > 50.0, "{p}");
        assert_eq!(
            ["champ", "x", "p"].map(|model| number(&figure(&report, "rank", model)["value"])),
            [1.0, 2.0, 1.0]
        );
    }
}

#[test]
fn votes_on_one_question_count_together_and_slices_and_style_tell_models_apart() {
    let dir = TestDir::new();
    let said = |length: usize| json!([{"role": "user", "content": "x".repeat(99)}, {"role": "assistant", "content": "水".repeat(length)}]);
    let mut rng = viva_stats::SeededRng::new(0, "votes", "");
    // Voters like the longer answer, and in code that is mostly wordy's.
    let votes = (0..200).flat_map(|question| {
        let (is_code, is_swapped) = (question % 2 == 0, question % 4 < 2);
        let is_longer = rng.unit() < if is_code { 0.9 } else { 0.5 };
        let (mut models, mut lengths) = (["wordy", "terse"], if is_longer { [90, 30] } else { [30, 90] });
        if is_swapped {
            models.reverse();
            lengths.reverse();
        }
        let winner = if (lengths[0] > lengths[1]) == (rng.unit() < 0.9) { "model_a" } else { "model_b" };
        let vote = json!({
            "question_id": question, "model_a": models[0], "model_b": models[1], "winner": winner, "language": "Chinese",
            "category": if is_code { "code" } else { "chat" }, "conversation_a": said(lengths[0]), "conversation_b": said(lengths[1]),
        });
        std::iter::repeat_n(vote, 4)
    });
    dir.write_lines("votes.jsonl", votes);
    let rank = |flags: &str| dir.report(&format!("arena rank votes.jsonl {flags}"));
    let (plain, independent, styled) =
        (rank(""), rank("--independent-votes"), rank("--style-control"));
    let wordy = |report, group| figure_in(report, "rating", "wordy", group);
    assert_near(&json!(reach(wordy(&plain, "all")) / reach(wordy(&independent, "all"))), 2.0, 0.02);
    let is_ahead = |metric: &Value| number(&metric["low"]) > 1000.0;
    assert_eq!(
        ["all", "Chinese", "code", "chat"].map(|group| is_ahead(wordy(&plain, group))),
        [true, true, true, false]
    );
    assert!(
        !is_ahead(wordy(&styled, "all"))
            && number(&figure(&styled, "style_coefficient", "length")["low"]) > 1.0
    );
    assert_eq!(wordy(&rank("--category CODE"), "all")["value"], wordy(&plain, "code")["value"]);
    assert_eq!(rank("--bootstrap 100"), rank("--bootstrap 100"));
    assert!(
        dir.viva("arena rank votes.jsonl --by category")
            .exits(0)
            .stdout
            .contains("code: 400 votes")
    );
}

#[test]
fn a_newcomer_among_a_million_votes_keeps_its_own_wide_interval() {
    let dir = TestDir::new();
    dir.write("new.csv", "left,right,winner,count\nmodel-2,x,model-2,10\nmodel-2,x,X,10\n");
    dir.write(
        "old.json",
        json!({"models": ["x", "y"], "X": [[0, 1]], "Y": [[900_000, 800_000]]}).to_string(),
    );
    let [alone, among] = ["new.csv ./new.csv", "new.csv old.json"]
        .map(|files| dir.report(&format!("arena rank {files} --anchor x=0")));
    let [alone, among] = [&alone, &among].map(|report| figure(report, "rating", "model-2"));
    assert_near(&alone["value"], 0.0, 1e-6);
    assert!(
        alone["n"] == 20 && (reach(among) / reach(alone) - 1.0).abs() < 0.02,
        "{alone} {among}"
    );
}
