//! The markup in which each family of models sets its reasoning apart from its answer.

/// What opens a block of reasoning, and what closes it.
pub const REASONING_TAGS: &[(&str, &str)] = &[
    ("<think>", "</think>"),
    ("<thinking>", "</thinking>"),
    ("<thought>", "</thought>"),
    ("[THINK]", "[/THINK]"),
    ("◁think▷", "◁/think▷"),
    ("<seed:think>", "</seed:think>"),
    ("<mm:think>", "</mm:think>"),
    ("<longcat_think>", "</longcat_think>"),
    ("<|channel|>analysis<|message|>", "<|channel|>final<|message|>"),
    ("<|start|>assistant<|channel|>analysis<|message|>", "<|channel|>final<|message|>"),
    // The same, from a server that drops special tokens.
    ("assistantanalysis", "assistantfinal"),
    ("<|channel>thought", "<channel|>"),
    ("<|START_THINKING|>", "<|END_THINKING|>"),
    ("<|begin_of_thought|>", "<|end_of_thought|>"),
    ("<|inner_prefix|>", "<|inner_suffix|>"),
    ("Here is my thought process:", "Here is my response:"),
    ("Here are my reasoning steps:", "[BEGIN FINAL RESPONSE]"),
];

/// What some families put round the answer itself.
const ANSWER_OPENINGS: [&str; 2] = ["<|START_RESPONSE|>", "<|begin_of_solution|>"];
const ANSWER_ENDINGS: [&str; 5] =
    ["<|end|>", "<|return|>", "<|END_RESPONSE|>", "<|end_of_solution|>", "[END FINAL RESPONSE]"];

pub(crate) fn unwrapped(mut answer: &str) -> &str {
    for opening in ANSWER_OPENINGS {
        answer = answer.trim_start().strip_prefix(opening).map_or(answer, str::trim_start);
    }
    for ending in ANSWER_ENDINGS {
        answer = answer.trim_end().strip_suffix(ending).map_or(answer, str::trim_end);
    }
    answer
}

/// The tag that closes a block which the prompt opened, so that only its end shows in `text`.
pub(crate) fn unopened_block(text: &str) -> Option<&'static str> {
    let is_unopened = |&&(open, close): &&(&str, &str)| {
        // A closing phrase in plain words may be part of any answer.
        !close.starts_with("Here")
            && text.split_once(close).is_some_and(|(before, _)| !before.contains(open))
    };
    REASONING_TAGS.iter().find(is_unopened).map(|&(_, close)| close)
}

/// Closes the reasoning block that some chat templates open whatever they are told.
pub fn past_reasoning(prompt: String) -> String {
    let opened = prompt.trim_end();
    match REASONING_TAGS.iter().find(|(open, _)| opened.ends_with(open)) {
        Some((_, close)) => format!("{opened}\n\n{close}\n\n"),
        None => prompt,
    }
}
