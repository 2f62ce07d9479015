//! The ranking of numbered options in a reply. Every place where the reply may give one becomes a
//! candidate; the firmest wins, and only if those as firm agree with it.

mod candidate;
mod lists;
mod options;
mod prose;
#[cfg(test)]
mod tests;

use serde_json::{Value, json};

use self::candidate::{Candidate, Standing};
use self::options::Options;
use crate::cues::last_retraction_in;
use crate::plain::plain;

pattern!(NEXT_QUESTION, r"(?i)\n\s*(?:question|问题)\s*[:：]");
pattern!(
    TWO_READINGS,
    r"\b(?:rank\w*|list\w*|order\w*)(?: \w+){{0,2}} in reverse|reversed? order|ending with the (?:best|most)|倒序|逆序|\b(?:anything|any|all|everything) but (?:option )?[0-9]"
);
pattern!(ONLY_NUMBERS, r"^[0-9, ]+$");

/// Indices into `options`, best first. `None` if the reply has no ranking, or two.
pub fn read(reply: &str, options: &[String]) -> Option<Vec<usize>> {
    let reply = before_next_question(reply).unwrap_or(reply);
    // An option such as "1,000" is no list.
    let is_option = |option: &String| option == reply.trim() && option.contains(',');
    if let Some(option) = options.iter().position(is_option).filter(|_| !reply.contains(", ")) {
        return Some(vec![option]);
    } else if ONLY_NUMBERS.is_match(reply) {
        return Some(options::indices(reply, options.len())).filter(|ranking| !ranking.is_empty());
    }
    let options = Options::new(options);
    let reply = lists::marked_entry_as_answer(reply, &options);
    let text = plain(&reply).replace(['"', '\''], "");
    if TWO_READINGS.is_match(&text) {
        return None;
    }
    let mut candidates = candidates(&text, &options);
    if let Some(retraction) = last_retraction_in(&text) {
        let had_answer =
            candidates.iter().any(|it| it.start < retraction && it.standing >= Standing::Implied);
        if had_answer {
            candidates.retain(|it| it.start >= retraction && it.standing != Standing::Implied);
        }
    }
    choose(&candidates, options.len())
}

/// What stands of a reply that was cut short: a bare list without its last number, which may be the
/// start of a longer one, or an answer after which a base model went on to a question of its own.
pub fn finished_part(reply: &str) -> Option<String> {
    let bare = || Some(reply.trim_end_matches(|mark: char| mark.is_ascii_digit()));
    let part =
        before_next_question(reply).or_else(|| bare().filter(|it| ONLY_NUMBERS.is_match(it)));
    part.map(str::to_owned)
}

/// For a server that can hold a reply to one.
pub fn schema() -> Value {
    json!({
        "type": "object",
        "properties": {"ranking": {"type": "array", "items": {"type": "integer"}}},
        "required": ["ranking"],
        "additionalProperties": false,
    })
}

fn before_next_question(reply: &str) -> Option<&str> {
    let before = &reply[..NEXT_QUESTION.find(reply)?.start()];
    before.contains(|mark: char| mark.is_ascii_digit()).then_some(before)
}

/// In the order of the text.
fn candidates(text: &str, options: &Options) -> Vec<Candidate> {
    let mut start = 0;
    let lines = text.split('\n').map(|line| {
        start += line.len() + 1;
        (start - line.len() - 1, line.trim())
    });
    let lines = Vec::from_iter(lines.filter(|(_, line)| !line.is_empty()));
    let (mut candidates, mut rest, mut heading) = (Vec::new(), &lines[..], "");
    while let [(start, _), ..] = *rest {
        let (length, listed) = lists::leading(rest, options);
        let (block, after) = rest.split_at(length.max(1));
        match listed {
            Some(list) => candidates.push(list.candidate(heading, start, options)),
            None => {
                for &(start, line) in block {
                    prose::add(&mut candidates, heading, (start, line), options);
                }
            }
        }
        let last = block[block.len() - 1].1;
        let is_heading = last.ends_with(':') || !last.contains(|it: char| it.is_ascii_digit());
        (rest, heading) =
            (after, if is_heading && !last.ends_with(['.', '。']) { last } else { "" });
    }
    candidates
}

fn choose(candidates: &[Candidate], options: usize) -> Option<Vec<usize>> {
    let standing = candidates.iter().map(|candidate| candidate.standing).max()?;
    let mut firmest = candidates.iter().filter(|candidate| candidate.standing == standing);
    let chosen = firmest.clone().max_by_key(|candidate| candidate.ranking.len())?;
    let best = *chosen.ranking.first()?;
    if standing < Standing::Implied || !firmest.all(|it| it.ranking.first() == Some(&best)) {
        return None;
    }
    let is_doubted = match standing {
        // A few numbers that nothing introduces may be the ones that are ruled out.
        Standing::Implied => {
            chosen.ranking.len() < options
                && (candidates.len() > 1
                    || (options > 2 && chosen.ranking.len() == options - 1 && chosen.has_label))
        }
        // A later line, under a label that is not known here, may be a correction.
        Standing::Stated => candidates.iter().any(|later| {
            later.start > chosen.start
                && later.has_label
                && later.standing == Standing::Implied
                && later.ranking.first() != Some(&best)
                && (later.ranking.len() == 1 || later.ranking.contains(&best))
        }),
        _ => false,
    };
    // "The answer is 3. In full: 3, 1, 2" goes on to say more of the same.
    let fuller = candidates.iter().filter(|candidate| {
        candidate.standing >= Standing::Implied && candidate.ranking.starts_with(&chosen.ranking)
    });
    let fullest = fuller.max_by_key(|candidate| candidate.ranking.len())?;
    (!is_doubted).then(|| fullest.ranking.clone())
}
