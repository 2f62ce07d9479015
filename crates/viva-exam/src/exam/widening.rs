//! Which questions keep their own options when an exam adds others: those that could gain a second
//! right answer, or lose their first.

use std::sync::LazyLock;

use regex::RegexSet;
use viva_bank::Question;
use viva_bank::wording::{compiled, folded, is_truth_value, needs_its_question};

/// Questions that many unrelated options would answer too.
const OPEN: &[&str] = &[
    r"\b(not|except|excepting|exception|excluding|excluded|cannot|never|neither|false|falsely|untrue|incorrect|incorrectly|inaccurate|wrong|unlikely|unrelated|irrelevant|least)\b|n['’]t\b",
    r"\b(absent|lacks?|lacking|missing|outside|without|outlier|avoid|avoided|contraindicated|forbidden|prohibited|banned|illegal|fails? to|save for|barring|aside from|free (of|from)|devoid|non-?\w+|(in|im|un|ir)\w+[ai]ble|insoluble|unsafe|inactive|ineffective|inappropriate)\b",
    r"^(select|pick|choose|identify|find|mark|circle|tick|name) (an?|one|the \w+[.:]?$)|\bwhich of the (two|three|four|five)\b|^(which|who) \w+( \w+)? (more|less|\w+er)[,?]",
    r"\b(odd one|other than|apart from|all but|differs from the|different from the (others|rest)|(has|have|contains?) no)\b",
    r"\b(statements?|sentences?|claims?|following|these|which( one)?)\b[^.?]*\b((is|are|be|holds?|most|always|necessarily) (true|correct|accurate|valid)|correctly)\b|\b(true|correct) (statement|sentence)",
    r"\b(which( one)?( of (these|those|the following))?( \w+)?|these|following) (is an?|are|can|(is|was) one of|belongs?) ",
    r"\b(an example|examples) of\b|\bwhich( \w+){0,4} is \w+ ?\?|\bwhich\b[^.?]*\b(is|are|has|have)( \w+){0,2} (\w+er|more|less)( \w+)? than\b",
    r"不是|不属|不包|不含|不正确|不对|不准确|不恰当|不符|不能|不可|不会|不宜|不应|不需|不必|不具|不适|不在|不得|不存在|不同于|不[^，。,]{1,12}的(是|为|有|一项|选项)",
    r"禁用|禁忌|禁止|忌用|慎用|避免|缺乏的|错误|有误|无关|除外|例外|除了|没有|并非|无需|无须|正确的|是正确|(下列|以下|下面|哪).*属于|属于.*的(是|有)",
    r"(下列|以下|下面|哪).*最",
    r"\b(nicht|niet|geen|inte|ikke|nie|tranne|eccetto|hariç|bukan|tidak|kecuali|kein\w*|falsch|falsa|falso|faux|fausse|sauf|excepto|salvo|incorrect[aoe]|no (es|son))\b|non è|değil|không|außer|não|n['’](est|a) pas|ne \w+ pas|ない(もの|のは)|誤っ|아닌|않은|(^|\s)не\s|кроме",
];

/// A superlative is relative to the options, unless the question gives it a range of its own.
const SUPERLATIVE: &[&str] = &[
    r"\b(the|is|are) most \w|\b(old|young|new|earli|lat|larg|small|bigg|great|high|low|long|short|tall|deep|wid|narrow|thick|thinn|heavi|light|dens|hard|soft|strong|weak|fast|slow|hott|cold|warm|near|clos|farth|furth|cheap|few|rich|poor|bright|dark|loud|saf|wett|dri)est\b",
    r"\b(comes?|came|happened|occurred) (first|last)\b",
];
const OWN_RANGE: &[&str] = &[
    r"^(which|what|who) (of an? [^?]*)?(is|was) the (most )?\w+( \w+){0,2} (in|on) ",
    r"\b(called|known as|term for|most (likely|appropriate|accurately|commonly))\b",
];

static COMPILED: LazyLock<[RegexSet; 3]> =
    LazyLock::new(|| [OPEN, SUPERLATIVE, OWN_RANGE].map(compiled));

// Threads that share one matcher wait for each other's scratch space. A clone has its own.
thread_local! {
    static PATTERNS: [RegexSet; 3] = COMPILED.clone();
}

pub(super) fn must_keep_its_options(question: &Question) -> bool {
    // A statement with two options asks whether it holds, in whatever words.
    let is_claim = question.options.len() == 2
        && question.question.trim_end().ends_with(['.', '。'])
        && !question.question.contains('_');
    is_claim
        || depends_on_options(&question.question)
        || question.options.iter().any(|option| needs_its_question(option))
        || question.options.iter().filter(|option| is_truth_value(option)).count() >= 2
}

fn depends_on_options(question: &str) -> bool {
    let question = folded(question).replace(['*', '_'], "").replace("least common", "common");
    PATTERNS.with(|[open, superlative, own_range]| {
        open.is_match(&question)
            || (superlative.is_match(&question) && !own_range.is_match(&question))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn questions_that_other_options_could_answer_are_told_from_those_with_one_answer() {
        let open = "Which gas is **not** inert?|Each is a noble gas, except:|Which isn’t a prime?|Pick the odd one out.|\
            Which statement about bees is true?|Which of the following is an insect?|Which number is prime?|Which bird can swim?|\
            Which metal is the heaviest?|Which has the highest number of legs?|Which of these is the largest city in Peru?|\
            Which came first?|Which fraction is greater than one?|以下不属于哺乳动物的是|下列说法正确的是|下列金属中密度最大的是|\
            Which vitamin is absent from rice?|Which salt is insoluble?|Select the reptile.|Which costs more, on average?|儿童禁用的药物是|Quale non è un pesce?|\
            Welches Tier ist kein Fisch?|¿Cuál no es un planeta?";
        for question in open.split('|') {
            assert!(depends_on_options(question), "{question}");
        }
        let closed = "What is the capital of Chad?|Who wrote Emma?|Which is the largest planet in the Solar System?|\
            Which of the following is the symbol for tin?|Which organ makes insulin?|What is the interest on a loan called?|\
            Which knot joins two ropes?|What is the least common multiple of 6 and 9?|《红楼梦》的作者是谁？|水的化学式是";
        for question in closed.split('|') {
            assert!(!depends_on_options(question), "{question}");
        }
    }
}
