//! Words by which a model takes back, drafts or settles what it says.

/// In English, Spanish, Portuguese, French, German, Italian, Dutch, Russian, Chinese, Japanese and Korean.
pub(crate) const FINAL: &str = r"\b(?:final|finale?|definitiv[aoe]|endgültige?s?|overall|окончательный|итоговый)\b|最终|最終|최종";

const OPENS_SENTENCE: &str =
    r"(?:^|[\n.!?。…,;-])[ \t*_>#]*(?:(?:but|hmm+|oh|no|ah|however)[, ]+)*";
const TAKES_BACK: &str = r"(?:wait\b[,.!:… -]+(?:$|[^f])|(?:actually|correction|oops|hmm+|moment, |nein, doch|korrektur|corrección|espera|attendez)\b|scratch that|(?:up)?on (?:further )?(?:reflection|second thoughts?|a second look|(?:a )?closer \w+|review|reconsider)|let me (?:reconsider|correct|rethink)|i (?:was wrong|misread|made a mistake|take that back|changed? my mind)|that(?: is| was|'?s) (?:wrong|a mistake|not right)|等等|不对|更正|重新考虑|再想想)";

const REVISES: &str = r"\bi(?: must| will| would| should| have to|'ll|'d)? (?:lower|raise|reduce|deduct|downgrade|upgrade|revise)\b|\n\W*(?:edit|update)\W*:";

pattern!(RETRACTION, r"(?i){OPENS_SENTENCE}{TAKES_BACK}|{REVISES}");
pattern!(
    DRAFT,
    r"\b(?:at first|first (?:ranking|guess|attempt|pass|thought|instinct|impression|answer|try|glance|sight)|initial(?:ly)?|draft|tentative(?:ly)?|preliminary|provisional(?:ly)?|naive(?:ly)?|originally|earlier|previous(?:ly)?|leaned|tempt\w+|maybe|perhaps|might|could be|for example|e\.g|borrador|inicial|entwurf|brouillon)\b|初步|起初|一开始|草稿|也许|例如"
);

/// Where the text first takes back what came before.
pub(crate) fn retraction_in(text: &str) -> Option<usize> {
    RETRACTION.find(text).map(|found| found.start())
}

pub(crate) fn last_retraction_in(text: &str) -> Option<usize> {
    RETRACTION.find_iter(text).last().map(|found| found.start() + 1)
}

/// Whether plain text introduces a draft, a guess or an example.
pub(crate) fn is_draft(words: &str) -> bool {
    DRAFT.is_match(words)
}

pattern!(
    SUPPOSED,
    r"(?i)\b(?:comparison|contrast|example|hypothetical\w*|would|had|if|otherwise|alternativ\w+)\b"
);

/// Whether the words speak of another case than the one at hand.
pub(crate) fn is_supposed(words: &str) -> bool {
    SUPPOSED.is_match(words)
}

pattern!(SENTENCE_END, r"[.!?]\s|[。\n]");
pattern!(
    CLAUSE_END,
    r"[,;]|\b(?:so|but|then|therefore|thus|hence|which(?: means)?)\b|所以|因此|但是?|故"
);

pub(crate) fn last_sentence(text: &str) -> &str {
    SENTENCE_END.split(text).last().unwrap_or_default()
}

pub(crate) fn first_sentence(text: &str) -> &str {
    SENTENCE_END.split(text).next().unwrap_or_default()
}

pub(crate) fn last_clause(text: &str) -> &str {
    CLAUSE_END.split(last_sentence(text)).last().unwrap_or_default()
}
