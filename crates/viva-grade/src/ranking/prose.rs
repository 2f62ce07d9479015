//! Options that one line names, by number or by text.

use super::candidate::{Candidate, Standing, is_against, is_filler, label_of};
use super::options::{Options, indices};
use crate::cues::{first_sentence, last_clause, last_sentence};

const NUMBER: &str = r"[0-9]+(?:\.[0-9]+)?";
const SEPARATOR: &str = r"[ \t,;>#()\[\]-]|then|and|followed by|next|finally|last(?:ly)?|options?|luego|seguid[ao] de|puis|dann|选项|然后是?|其次是?|最后是?";

pattern!(RUN, r"{NUMBER}(?:(?:{SEPARATOR})+{NUMBER})*");
pattern!(
    ENDS_RUN,
    r"^[\s)\]}}]*(?:$|[.!。,;:(|-]|(?:because|since|as|porque|weil|car)\b|因为|项|个|号|です|번|입니다|है)"
);
pattern!(OFFERS_ANOTHER, r"^[\s,)]*(?:or|o|ou|oder|/|或者?|还是)\s*(?:maybe |perhaps |option )*$");
pattern!(PAIR, r"^[0-9]+(?:-| and (?:option )?)[0-9]+$");
pattern!(FIRST_CLAUSE, r"^([0-9]+)[)\]]?[,;]");
pattern!(
    PRAISES,
    r"^[\s)\]:-]*(?:(?:is|seems|looks|fits|es|ist|est) )?(?:clearly |the |my |la |die )*(?:best|correct|right|answer|most likely|likeliest|correcta|richtig|是?正确|✅|✓)(?:[.,;!。]|\s*$| (?:answer|option|choice|one|because|since|as|and)\b|答案|的)"
);
pattern!(LINKING_WORD, r":|\b(?:is|be|pick|choose|with|es|ist|est)\s|[是为选]");

/// `heading` is the line above, if that may introduce this one.
pub(super) fn add(
    candidates: &mut Vec<Candidate>,
    heading: &str,
    (start, line): (usize, &str),
    options: &Options,
) {
    let line = line.trim_matches(['|', ' ']).replace('|', ":");
    let line = options.without_texts(&line);
    let introduced = |before: &str, is_first: bool| match is_first && is_filler(before) {
        true => label_of(heading) + before.trim_start_matches(['-', '•', ' ']),
        false => before.to_owned(),
    };
    let runs = Vec::from_iter(RUN.find_iter(&line));
    for (index, run) in runs.iter().enumerate() {
        let before = &line[index.checked_sub(1).map_or(0, |last| runs[last].end())..run.start()];
        let after = &line[run.end()..runs.get(index + 1).map_or(line.len(), |next| next.start())];
        let ranking = indices(run.as_str(), options.len());
        if ranking.is_empty() || run.as_str().contains('.') {
            continue;
        }
        let candidate = Candidate::new(
            &introduced(before, index == 0),
            ranking,
            start + run.start(),
            options.len(),
        );
        let is_bare = is_filler(last_sentence(before));
        // After other numbers, a sentence goes on from them.
        let goes_on = index > 0 && last_sentence(before).len() == before.len();
        let has_next = index + 1 < runs.len();
        let candidate = match is_bare && goes_on {
            true => candidate.at_most(Standing::Aside),
            false => candidate,
        };
        candidates.push(weighed(
            candidate,
            [before, run.as_str(), after],
            (is_bare, has_next),
            options,
        ));
    }

    let mut offset = 0;
    for sentence in line.split_inclusive(". ") {
        let links = LINKING_WORD.find_iter(sentence).map(|word| word.end()).take(8);
        let named = [0].into_iter().chain(links).find_map(|split| {
            let texts = &sentence[split..];
            let is_numbers = RUN.find(texts).is_some_and(|run| {
                is_filler(&texts[..run.start()]) && !indices(run.as_str(), options.len()).is_empty()
            });
            Some((split, options.by_texts(texts).filter(|_| !is_numbers)?))
        });
        if let Some((split, ranking)) = named.filter(|&(split, _)| split > 0 || offset == 0) {
            let before = introduced(&sentence[..split], offset == 0);
            let candidate = Candidate::new(&before, ranking, start + offset + split, options.len());
            // An option's text may turn up in any remark.
            let is_stated = candidate.standing >= Standing::Stated;
            candidates.extend(is_stated.then_some(candidate));
        }
        offset += sentence.len();
    }
}

/// What the words after a run of numbers make of it.
fn weighed(
    mut candidate: Candidate,
    [before, run, after]: [&str; 3],
    (is_bare, has_next): (bool, bool),
    options: &Options,
) -> Candidate {
    let remark = first_sentence(after);
    let is_single = candidate.ranking.len() == 1;
    let text = remark.trim_matches([' ', '.', ':', '(', ')', '-']);
    let names_another =
        is_single && options.by_text(text).is_some_and(|option| option != candidate.ranking[0]);
    if names_another || PAIR.is_match(run) || (has_next && OFFERS_ANOTHER.is_match(after)) {
        candidate.ranking.clear();
        let is_doubt =
            !is_bare || ENDS_RUN.is_match(after) || has_next && OFFERS_ANOTHER.is_match(after);
        return if is_doubt { candidate } else { candidate.at_most(Standing::Aside) };
    }
    if is_single && PRAISES.is_match(after) {
        let clause = last_clause(before);
        let is_supposed = is_against(clause)
            || crate::cues::is_draft(clause)
            || clause.split(' ').any(|word| ["if", "whether", "many", "some"].contains(&word));
        candidate.standing =
            if is_supposed { Standing::Aside } else { candidate.standing.max(Standing::Stated) };
        return candidate;
    }
    if ENDS_RUN.is_match(after) {
        // As in "Option 1: wrong".
        let has_remark =
            is_bare && after.trim_start_matches([' ', '.']).contains(char::is_alphabetic);
        let is_reason = ["because", "since", "as "].iter().any(|word| remark.contains(word));
        let own_remark = after.trim_start_matches(['.', ' ']);
        return match has_remark && is_single && !is_reason {
            true if is_against(first_sentence(own_remark)) => candidate.at_most(Standing::Aside),
            true => candidate.at_most(Standing::Implied),
            false if is_bare && is_against(remark) && !is_reason => {
                candidate.at_most(Standing::Aside)
            }
            false => candidate,
        };
    }
    let is_whole = candidate.ranking.len() == options.len()
        && !candidate.ranking.is_sorted()
        && !is_against(remark)
        && !remark.starts_with(" are ");
    if is_whole {
        return if is_bare { candidate.at_most(Standing::Implied) } else { candidate };
    }
    // In "The answer is 3; 1 and 2 are cities", the run goes on into another clause.
    match FIRST_CLAUSE.captures(run).filter(|_| !is_bare && candidate.standing >= Standing::Stated)
    {
        Some(first) => Candidate { ranking: indices(&first[1], options.len()), ..candidate },
        None => candidate.at_most(Standing::Aside),
    }
}
