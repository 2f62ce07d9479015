//! What the words before some options make of them.

use crate::cues::{FINAL, is_draft, last_clause, last_sentence};

const ANSWER: &str = r"\b(?:answer|choice|pick|best|likeliest|most (?:likely|probable|plausible)|winner|correct|right (?:one|option)|result|solution|conclusion|first|top|respuesta|correcta|mejor|resposta|correta|réponse|meilleure?|antwort|richtige?|beste|lösung|risposta|corretta|antwoord|ответ|cevap|jawaban)\b|答案|正确|最可能|最佳|正解|答え|정답|الإجابة|الجواب|उत्तर";
const ORDER: &str = r"\b(?:rank(?:ing|ed|s)?|order(?:ing|ed)?|orden|clasificación|classement|ordre|reihenfolge|rangfolge|ordine|classifica|ordem|порядок)\b|排序|排名|顺序|順位|순위";
const IS: &str = r"(?:\b(?:is|are|be|es|ist|lautet|est|è|é|это|हैं?|هي|هو)\b|[:=是为は은는-])";
const CHOOSES: &str = r"\b(?:i|id|ill|we)(?: \w+){0,2} (?:pick|choose|select|go (?:with|for)|say|vote for)|\bgoing with|\bleaves|^\s*its\b|^\W*correction|应该是|\b(?:elijo|escojo|escolho|choisis|wähle|scelgo|выбираю)|(?:应|故|我|应该|^)选择?";
/// What may stand between such words and the first number.
const FILLER: &str = r"(?:[\s:=#()\[{]|options?|choice|number|no\.|therefore|thus|clearly|definitely|probably|likely|as follows|la|el|die|a|opción|opção|opzione|loption|вариант|选项|第)*";
const GOOD_END: &str =
    r"(?:best|most(?: likely| probable| plausible)?|likeliest|highest|strongest|mejor)";
const BAD_END: &str = r"(?:worst|least(?: likely| probable| plausible)?|lowest|weakest|peor)";
const LEAST: &str = r"\b(?:moins|menos|meno|pire|pior|peggiore|unwahrscheinlichst\w+|schlechtest\w+|наименее)\b|最不可能|最差";
const MOST: &str = r"\b(?:plus|más|mais|più|meilleure?|melhor|migliore|wahrscheinlichst\w+|besten|наиболее)\b|最有?可能|最好";
const TOWARDS: &str = r"(?: [a-z ]{0,16})?(?:to|a|>|-)\s*(?:the )?";

pattern!(
    NAMES_ANSWER,
    r"(?:(?:{ANSWER})[^:]{{0,40}}?{IS}|{CHOOSES}|^\W*(?:{FINAL})[\w ]{{0,20}}:){FILLER}$"
);
pattern!(NAMES_ORDER, r"(?:{ORDER})[^:]{{0,60}}?{IS}{FILLER}$");
pattern!(IS_FINAL, "{FINAL}");
pattern!(NOTHING, r"^(?:[-•+>]|so\b|thus\b|hence\b|therefore\b|,)*{FILLER}$");
pattern!(BEST_FIRST, r"{GOOD_END}{TOWARDS}{BAD_END}|从高到低|{GOOD_END} first");
pattern!(
    WORST_FIRST,
    r"{BAD_END}{TOWARDS}{GOOD_END}|从低到高|{BAD_END} first|(?:{LEAST})[^:\n]{{0,30}}(?:{MOST})[^:\n]*|ascending|increasing"
);
pattern!(
    AGAINST,
    r"\b(?:not|\w+nt be|isnt|arent|dont|doesnt|cant|wouldnt|cannot|never|none|neither|nor|no(?:[ :,]|$)|wrong|incorrect|false|unlikely|least|less|worst|rule[ds]? out|ruling out|eliminat\w+|exclud\w+|reject\w*|discard\w*|distractors?|mistakes?|traps?|except|unlike|than|instead of|second|third|fourth|next|others?|rest|remaining|runners?|followed|descart\w+|incorrect[ao]s?|fals[ao]s?|errad[ao]s?|falsche?|nicht|ausgeschlossen|faux|fausses?|pas|exclu\w*|sbagliat\w|errat\w|non|не|неверн\w+)\b|\b(?:table|figure|step|question|line|page|section|chapter|equation) $|排除|错误|不正确|不是|不选|不对|其次|其余|其他|誤り|不正解|오답|❌|✗"
);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Standing {
    /// Ruled out, a runner-up, a draft, or only spoken of.
    Aside,
    /// Nothing says what it is.
    Implied,
    Stated,
    Final,
}

pub(super) struct Candidate {
    /// Empty where the reply offers a choice of answers.
    pub ranking: Vec<usize>,
    pub standing: Standing,
    /// It follows words and a colon.
    pub has_label: bool,
    pub start: usize,
}

impl Candidate {
    /// `before` is the text that leads up to it.
    pub fn new(before: &str, mut ranking: Vec<usize>, start: usize, options: usize) -> Self {
        let sentence = last_sentence(before);
        let is_reversed = WORST_FIRST.is_match(sentence);
        let sentence = BEST_FIRST.replace_all(sentence, "ranking");
        let sentence = WORST_FIRST.replace_all(&sentence, "ranking");
        let clause = last_clause(&sentence);
        // Words against other options may come earlier in the sentence that names the answer.
        let names_answer = NAMES_ANSWER.is_match(clause);
        let scope = if names_answer { clause } else { &sentence };
        let standing =
            if is_against(scope) || is_draft(scope) || (is_reversed && ranking.len() < options) {
                Standing::Aside
            } else if names_answer || NAMES_ORDER.is_match(&sentence) {
                if IS_FINAL.is_match(scope) { Standing::Final } else { Standing::Stated }
            } else if NOTHING.is_match(sentence.trim()) {
                Standing::Stated
            } else {
                Standing::Implied
            };
        if is_reversed {
            ranking.reverse();
        }
        let has_label = sentence.trim_end().ends_with(':');
        Self { ranking, standing, has_label, start }
    }

    pub fn at_most(self, standing: Standing) -> Self {
        Self { standing: self.standing.min(standing), ..self }
    }
}

/// Whether the words rule something out, or put it after the best.
pub(super) fn is_against(words: &str) -> bool {
    AGAINST.is_match(words)
}

/// Whether the words say nothing of what follows them.
pub(super) fn is_filler(words: &str) -> bool {
    NOTHING.is_match(words.trim())
}

/// A heading as the start of a sentence.
pub(super) fn label_of(heading: &str) -> String {
    match heading.trim_matches(['#', ':', ' ']) {
        "" => String::new(),
        words => format!("{words}: "),
    }
}
