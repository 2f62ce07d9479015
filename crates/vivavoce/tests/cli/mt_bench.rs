//! FastChat's judgments and prompts, and agreement with people.

use std::collections::HashSet;

use serde_json::{Value, json};

use crate::support::*;
use crate::vendors::*;

fn report(dir: &TestDir, arguments: &str) -> Value {
    dir.report(&arguments.replace('~', &reference_data("preference")))
}

fn rows(file: &str) -> Vec<Value> {
    let text = std::fs::read_to_string(reference_data(&format!("preference/{file}"))).unwrap();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
#[ignore = "needs VIVA_REFERENCE_DATA"]
fn imported_judgments_give_the_published_figures() {
    let dir = TestDir::new();
    let whole = report(&dir, "judge import ~/mt_bench/model_judgment");
    let messy = report(&dir, "judge import ~/mt_bench_messy --average-repeats");
    for (report, mark, models) in [(&whole, "## 1.", 6), (&messy, "`mt_bench_messy/", 2)] {
        let table = published_table(mark);
        assert_eq!(table.len(), models);
        for row in table {
            for (group, expected) in ["turn 1", "turn 2", "all"].into_iter().zip(&row[4..]) {
                assert_near(
                    &figure_in(report, "score", &row[0], group)["value"],
                    expected.parse().unwrap(),
                    1e-6,
                );
            }
            assert_eq!(figure(report, "score", &row[0])["unscored"].to_string(), row[2]);
        }
    }
    assert_near(&figure_in(&whole, "score", "mamba_0_5_dpo_ep3", "stem")["value"], 8.775, 1e-9);
    for (name, subject, count) in [
        ("win_rate", "phi-3", 18.0),
        ("loss_rate", "phi-3", 20.0),
        ("win_rate_adjusted", "phi-3", 35.5),
        ("consistency", "gpt-4", 46.0),
        ("favours_first", "gpt-4", 24.0),
        ("favours_second", "gpt-4", 3.0),
    ] {
        assert_near(&figure(&whole, name, subject)["value"], count / 73.0, 1e-9);
    }
    // Every stored verdict is also the one that Viva reads from the text.
    assert_eq!(
        report(&dir, "judge import ~/mt_bench/model_judgment --reread")["metrics"],
        whole["metrics"]
    );
    let last = report(&dir, "judge import ~/mt_bench_messy");
    assert_eq!(
        (
            &last["counts"]["scored"],
            text(&last["warnings"][0]).contains("170 rows, with 10 repeats and 4 errors")
        ),
        (&json!(320), true)
    );
}

#[test]
#[ignore = "needs VIVA_REFERENCE_DATA"]
fn fastchats_prompts_are_sent_byte_for_byte() {
    let (dir, server) = OPENAI.desk_saying(saying("[[5]] [[A]]"));
    let run = "judge run ~/mt_bench/question.jsonl --answers ~/mt_bench/model_answer --judge openai:gpt-4 --prompts ~/judge_prompts.jsonl";
    report(&dir, run);
    report(
        &dir,
        &format!(
            "{run} --references ~/mt_bench/reference_answer/gpt-4.jsonl -m phi-3 -m phi-3-dpo --mode all-pairs"
        ),
    );
    let requests = server.requests();
    let sent = HashSet::<_>::from_iter(
        requests.iter().map(|request| column(list(&request.body["messages"]), "content")),
    );
    let (templates, mut matched) = (rows("judge_prompts.jsonl"), 0);
    for row in ["single", "pair"]
        .map(|kind| rows(&format!("mt_bench/model_judgment/gpt-4_{kind}.jsonl")))
        .concat()
    {
        let system = &templates
            .iter()
            .find(|template| template["name"] == row["judge"][1])
            .unwrap()["system_prompt"];
        let prompts = ["user_prompt", "g1_user_prompt", "g2_user_prompt"]
            .into_iter()
            .filter_map(|field| row[field].as_str());
        matched += prompts.filter(|prompt| sent.contains(&vec![text(system), prompt])).count();
    }
    assert_eq!(matched, 960 + 150);
}

#[test]
#[ignore = "needs VIVA_REFERENCE_DATA"]
fn agreement_has_the_published_counts() {
    let dir = TestDir::new();
    let check = |metric: &Value, cell: &str| {
        let count = number(&metric["n"]);
        assert_eq!(
            format!("{}/{count}", (number(&metric["value"]) * count).round()),
            cell.split(' ').next().unwrap()
        );
    };
    let (experts, judges) = (published_table("## 4."), published_table("Judges, joined"));
    assert_eq!((experts.len(), judges.len()), (4, 3));
    for row in experts {
        let flag = if row[0] == "experts only" { "--exclude-voters author_*" } else { "" };
        let agreed = report(
            &dir,
            &format!(
                "judge agree --people ~/mt_bench_votes/human.jsonl --verdicts ~/mt_bench_votes/gpt4_pair.jsonl {flag}"
            ),
        );
        for (index, cell) in row[2..].iter().enumerate() {
            check(
                figure_in(
                    &agreed,
                    ["agreement", "agreement_no_ties"][index % 2],
                    ["gpt4_pair", "people"][index / 2],
                    &format!("turn {}", row[1]),
                ),
                cell,
            );
        }
        let [near, far] = ["under 0.1", "0.4 or more"]
            .map(|gap| figure_in(&agreed, "agreement_no_ties", "gpt4_pair", gap));
        assert!(number(&near["high"]) < number(&far["low"]));
    }
    let files = Vec::from_iter(judges.iter().map(|row| format!("~/arena_33k/{}.jsonl.gz", row[0])))
        .join(" ");
    let agreed = report(
        &dir,
        &format!("judge agree --people ~/arena_33k/human.jsonl.gz --verdicts {files}"),
    );
    for row in judges {
        check(figure(&agreed, "agreement", &row[0]), &row[3]);
        check(figure(&agreed, "agreement_no_ties", &row[0]), &row[4]);
    }
}

#[test]
#[ignore = "needs VIVA_REFERENCE_DATA"]
fn corrected_win_rates_cover_the_full_result_and_gain_from_a_good_judge() {
    use viva_arena::{Agreement, VoteReader};
    let read = |name: &str| {
        let (mut reader, path) = (
            VoteReader::default(),
            reference_data(&format!("preference/arena_33k/{name}.jsonl.gz")),
        );
        reader.read(viva_files::Source::open(path.as_ref()).unwrap()).unwrap();
        reader.votes
    };
    let people = read("human");
    let mut totals = std::collections::HashMap::<&str, (f64, f64)>::new();
    for vote in &people {
        for (model, score) in
            vote.models.iter().zip([vote.score().unwrap(), 1.0 - vote.score().unwrap()])
        {
            let total = totals.entry(model).or_default();
            *total = (total.0 + score, total.1 + 1.0);
        }
    }
    let rng = std::env::var("VIVA_TEST_DRAWS").map_or(30, |rng| rng.parse().unwrap());
    for (judge, widest) in
        [("gpt-4-0125-preview", 0.95), ("claude-3-opus-20240229", 1.02), ("gpt-3.5-turbo", 1.02)]
    {
        let (verdicts, mut covered, mut widths, mut count) = (read(judge), 0.0, [0.0; 2], 0.0);
        for seed in 0..rng {
            let sample = Vec::from_iter(
                viva_stats::SeededRng::new(seed, "sample", "")
                    .permutation(people.len())
                    .take(1000)
                    .map(|index| people[index].clone()),
            );
            for [corrected, alone, _] in Agreement::of(&sample, &verdicts).win_rates.as_chunks().0 {
                let (points, battles) = totals[&*corrected.subject];
                covered += f64::from(
                    (corrected.low.unwrap()..=corrected.high.unwrap())
                        .contains(&(points / battles)),
                );
                widths = [0, 1].map(|index| {
                    widths[index] + [corrected, alone][index].high.unwrap()
                        - [corrected, alone][index].low.unwrap()
                });
                count += 1.0;
            }
        }
        let (coverage, width) = (covered / count, widths[0] / widths[1]);
        let figures = format!("{judge}: coverage {coverage:.4}, width {width:.4}, of {count}");
        std::io::Write::write_all(&mut std::io::stderr(), format!("{figures}\n").as_bytes())
            .unwrap();
        assert!(coverage >= 0.93 && width <= widest && count == 20.0 * rng as f64, "{figures}");
    }
}

#[test]
fn kappa_is_agreement_beyond_chance_and_a_biased_sample_is_not_corrected() {
    let dir = TestDir::new();
    let votes = |count: usize, winner: &dyn Fn(usize) -> &'static str| {
        let rows = String::from_iter((0..count).map(|id| format!("{id},x,y,{}\n", winner(id))));
        format!("question_id,model_a,model_b,winner\n{rows}")
    };
    dir.write("people.csv", votes(100, &|id| ["x", "y", "x", "y", "tie"][id % 5]));
    dir.write("good.csv", votes(1000, &|id| ["x", "y", "x", "x", "x"][id % 5]));
    dir.write(
        "drifting.csv",
        votes(1000, &|id| if id < 100 || id % 9 == 0 { ["x", "y"][id % 2] } else { "y" }),
    );
    let ran = dir
        .viva("judge agree --people people.csv --verdicts good.csv drifting.csv --json")
        .exits(0);
    let report = ran.says(&["not a random sample of those that drifting judged"]).json();
    // Chance is 0.8 × 1 / 2.
    for (name, expected) in [("agreement", 0.6), ("agreement_no_ties", 0.75), ("kappa", 1.0 / 3.0)]
    {
        assert_near(&figure(&report, name, "good")["value"], expected, 1e-9);
    }
    let [corrected, people, judge] = ["corrected", "people", "judge"]
        .map(|name| figure(&report, &format!("win_rate_{name}"), "x"));
    assert_near(&corrected["value"], 0.5, 1e-9);
    assert!(judge["value"] == 0.8 && number(&corrected["high"]) < number(&people["high"]));
    dir.viva("judge agree --people people.csv").exits(2).says(&["no two votes"]);
}

#[test]
fn an_import_names_bad_rows_and_never_takes_an_error_for_a_grade() {
    let dir = TestDir::new();
    let row = |id: u32, score: Value, judgment: &str| json!({"question_id": id, "model": "m", "judge": ["j", "single-v1"], "judgment": judgment, "score": score, "turn": 1});
    dir.write_lines(
        "j_single.jsonl",
        [
            row(1, json!(2), "[[2]]"),
            row(1, json!(4), "[[4]]"),
            row(1, json!(-1), "$ERROR$"),
            row(2, json!(0), "arr[0]"),
            row(3, json!(9), "Not [[9]] but rather: [[6]]"),
            row(4, json!("high"), ""),
        ],
    );
    for (flag, mean, unscored) in
        [("", 6.5, 1), ("--average-repeats", 5.0, 2), ("--reread", 5.0, 1)]
    {
        let report = dir
            .viva(&format!("judge import j_single.jsonl --json {flag}"))
            .exits(0)
            .says(&["j_single.jsonl:6", "2 repeats and 2 errors"])
            .json();
        assert_eq!(
            (&figure(&report, "score", "m")["value"], &report["counts"]["unscored"]),
            (&json!(mean), &json!(unscored)),
            "{flag}"
        );
    }
}
