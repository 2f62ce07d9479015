//! Scores from stand-ins for vLLM and SGLang. Their tokens are characters, after a BOS token.

use serde_json::{Value, json};

use crate::server::{Reply, Request};
use crate::support::*;
use crate::vendors::*;

const BOS: char = '\u{1}';
const END: char = '\u{2}';

fn tokens(text: &str, opens: bool) -> Vec<u32> {
    let text = text.replace("<s>", &BOS.to_string()).replace("<end>", &END.to_string());
    opens.then_some(BOS).into_iter().chain(text.chars()).map(u32::from).collect()
}

/// Depends on the position, so that a doubled BOS token or a shift by one would show.
fn logprob(position: usize, token: u32) -> f64 {
    -f64::from(token % 7 + 1) - position as f64 / 64.0
}

fn expected(prompt: &str, continuation: &str) -> f64 {
    let all = tokens(&format!("{prompt}{continuation}"), true).into_iter().enumerate();
    all.skip(tokens(prompt, true).len()).map(|(position, token)| logprob(position, token)).sum()
}

/// `edit` changes each text's entries, which are a token and its log-probability.
fn answer(request: &Request, edit: fn(&mut Vec<(u32, Value)>)) -> Reply {
    let body = &request.body;
    let echoed = |text: &Value| {
        let tokens = tokens(text.as_str().unwrap(), body["add_special_tokens"] != false)
            .into_iter()
            .enumerate();
        let entry =
            |(position, token)| (token, json!((position > 0).then(|| logprob(position, token))));
        let mut entries = Vec::from_iter(tokens.map(entry));
        edit(&mut entries);
        entries
    };
    Reply::json(
        200,
        match (&*request.path, body["messages"].as_array()) {
            ("/tokenize", Some(_)) if body["model"] == "base" => {
                return VLLM.error(400, "there is no chat template");
            }
            ("/tokenize", Some(turns)) => {
                let turns: String = turns
                    .iter()
                    .map(|turn| {
                        let is_channelled =
                            body["model"] == "channels" && turn["role"] == "assistant";
                        format!(
                            "{}:{}{}<end>",
                            text(&turn["role"]),
                            if is_channelled { "<final>" } else { "" },
                            text(&turn["content"])
                        )
                    })
                    .collect();
                json!({"tokens": tokens(&format!("<s>{turns}assistant:"), false)})
            }
            ("/tokenize", None) => {
                json!({"tokens": tokens(text(&body["prompt"]), body["add_special_tokens"] == true)})
            }
            ("/detokenize", _) if body["model"] == "lossy" => json!({"prompt": "Hello"}),
            ("/detokenize", _) => {
                let characters = numbers(&body["tokens"])
                    .into_iter()
                    .map(|token| char::from_u32(token as u32).unwrap());
                let field = if body["model"] == "sglang" { "text" } else { "prompt" };
                json!({field: String::from_iter(characters).replace(BOS, "<s>").replace(END, "<end>")})
            }
            ("/generate", _) => Value::from_iter(list(&body["text"]).iter().map(|text| {
                let entries =
                    echoed(text).into_iter().map(|(token, logprob)| json!([logprob, token, null]));
                json!({"meta_info": {"input_token_logprobs": Value::from_iter(entries)}})
            })),
            _ => {
                json!({"choices": Value::from_iter(list(&body["prompt"]).iter().enumerate().rev().map(|(index, text)| {
                    let (tokens, logprobs): (Vec<_>, Vec<_>) = echoed(text).into_iter().chain([(33, json!(-0.5))]).unzip();
                    json!({"index": index, "logprobs": {"tokens": tokens, "token_logprobs": logprobs}})
                }))})
            }
        },
    )
}

#[test]
fn options_are_scored_exactly_in_the_servers_template_with_one_bos_token() {
    for (vendor, model) in [(VLLM, "vllm"), (SGLANG, "sglang"), (VLLM, "base")] {
        let (dir, _server) = vendor.dir(|request| answer(request, |_| {}));
        dir.write_bank(20);
        let ran = dir
            .viva(&format!(
                "exam run bank.jsonl -m {}:{model} --options 70 --limit 2 --system Hi --json",
                vendor.prefix
            ))
            .exits(0);
        assert_eq!(ran.stderr.contains("in plain text"), model == "base");
        assert_eq!(metric(&ran.json(), "mrr", "all", "all")["method"], "probability");
        let item = dir.viva("export latest").lines().remove(0);
        let prompt = text(&item["prompt"]).trim_start_matches("<s>");
        assert!(
            prompt.starts_with(if model == "base" {
                "Hi\n\nAnswer"
            } else {
                "system:Hi<end>user:Answer"
            }),
            "{prompt}"
        );
        let reply = |option: &&str| {
            if model == "base" { format!(" {option}\n") } else { format!("{option}<end>") }
        };
        let scores = texts(&item["options"])
            .iter()
            .map(|option| expected(prompt, &reply(option)))
            .collect::<Vec<_>>();
        assert_eq!((numbers(&item["scores"]), scores.len()), (scores, 70));

        dir.write_lines("cases.jsonl", [json!({"prompt": "北", "continuations": ["京", ""]})]);
        let lines =
            dir.viva(&format!("score cases.jsonl -m {}:{model}", vendor.prefix)).exits(0).lines();
        assert_eq!(numbers(&lines[0]["logprobs"]), [expected("北", "京"), 0.0]);
    }
}

#[test]
fn a_server_that_cannot_be_trusted_to_score_is_refused_before_any_question() {
    type Edit = fn(&mut Vec<(u32, Value)>);
    let faults: [(Edit, &str); 5] = [
        (Vec::clear, "does not echo"),
        (|entries| entries.iter_mut().for_each(|entry| entry.1 = json!(0.0)), "are 0"),
        (
            |entries| entries.iter_mut().for_each(|entry| entry.1 = Value::Null),
            "comes back as null",
        ),
        (
            |entries| entries.iter_mut().for_each(|entry| entry.1 = json!(-9999.0)),
            "comes back as -9999",
        ),
        (|entries| entries.truncate(9), "comes back as 9"),
    ];
    for vendor in [VLLM, SGLANG] {
        for (edit, words) in faults {
            let (dir, server) = vendor.dir(move |request| answer(request, edit));
            dir.write_bank(20);
            dir.viva(&format!("exam run bank.jsonl -m {}:m", vendor.prefix))
                .exits(2)
                .says(&[words, "--method instruction"]);
            assert!(
                server
                    .requests()
                    .iter()
                    .all(|request| !request.body.to_string().contains("Question"))
            );
        }
    }
}

#[test]
fn a_template_that_cannot_be_followed_exactly_is_refused() {
    let (dir, _server) = VLLM.dir(|request| answer(request, |_| {}));
    dir.write_bank(2);
    for (model, words) in [("channels", "write <final> before"), ("lossy", "tokenised again")] {
        dir.viva(&format!("exam run bank.jsonl -m vllm:{model}")).exits(2).says(&[words]);
    }
}
