//! What each column of a bank holds, told from its name.

use crate::wording::folded;

// Names in lower case without punctuation. Where a file has several, the earliest is used.
const QUESTION: &[&str] = &[
    "questiontext",
    "questionstem",
    "question",
    "questions",
    "stem",
    "题干",
    "题目",
    "问题",
    "试题",
    "题目内容",
    "试题内容",
    "題目",
    "問題",
    "prompt",
    "query",
    "problem",
    "input",
    "q",
    "text",
];
const ANSWER: &[&str] = &[
    "correctanswer",
    "rightanswer",
    "answer",
    "correctoption",
    "correctchoice",
    "answerkey",
    "correct",
    "正确答案",
    "答案",
    "参考答案",
    "标准答案",
    "正确选项",
    "正確答案",
    "answerletter",
    "answertext",
    "answerindex",
    "answeridx",
    "ans",
    "key",
    "target",
    "gold",
    "solution",
    "label",
];
const OPTIONS: &[&str] = &[
    "options",
    "choices",
    "answeroptions",
    "answerchoices",
    "alternatives",
    "选项",
    "备选项",
    "備選項",
    "選項",
    "answers",
];
const ID: &[&str] = &[
    "id",
    "questionid",
    "qid",
    "uid",
    "编号",
    "题号",
    "序号",
    "no",
    "number",
    "questionnumber",
    "questionno",
];
const SUBJECT: &[&str] = &["subject", "subjectname", "科目", "学科"];
const PASSAGE: &[&str] = &["passage", "context", "材料", "阅读材料"];
// Every column with one of these names gives labels.
const LABEL_LISTS: &[&str] =
    &["labels", "tags", "categories", "topics", "subjects", "标签", "標籤", "知识点"];
const LABEL: &[&str] = &[
    "label",
    "tag",
    "category",
    "subcategory",
    "topic",
    "subtopic",
    "discipline",
    "field",
    "domain",
    "chapter",
    "类别",
    "分类",
    "主题",
    "章节",
];

const OPTION_PREFIXES: &[&str] = &[
    "answeroption",
    "answerchoice",
    "option",
    "choice",
    "answer",
    "opt",
    "选项",
    "選項",
    "答案",
    "",
];
const WRONG_PREFIXES: &[&str] =
    &["distractor", "wrong", "incorrect", "干扰项", "错误答案", "错误选项"];

/// The index of each column that matters.
#[derive(Clone, Debug, Default)]
pub(super) struct Columns {
    pub question: usize,
    pub answer: usize,
    /// A second column that is named as an answer.
    pub other_answer: Option<usize>,
    pub options: Options,
    pub id: Option<usize>,
    pub subject: Option<usize>,
    pub passage: Option<usize>,
    pub origin: Option<usize>,
    /// With whether commas, too, part the labels in a cell.
    pub labels: Vec<(usize, bool)>,
}

#[derive(Clone, Debug)]
pub(super) enum Options {
    /// One cell holds them all. Hub exports call it `choices`.
    Together { column: usize, called_choices: bool },
    /// One column each, in order; with the first column's number if they are numbered.
    Apart { columns: Vec<usize>, first_number: Option<usize> },
    /// One column for each wrong option; the answer's column holds the right one.
    WrongOnly(Vec<usize>),
}

impl Default for Options {
    fn default() -> Self {
        Self::Apart { columns: Vec::new(), first_number: None }
    }
}

pub(super) struct Unrecognised {
    /// Enough names are known that this must be a header.
    pub is_header: bool,
    pub cause: String,
}

fn key(name: &str) -> String {
    // "Answer (A-D)" is an answer, "Option (A)" is option A, and "Question #" is no question.
    let folded = folded(name).replace('#', "no");
    let bare = match folded.split_once('(') {
        Some((before, remark)) if !before.trim().is_empty() && remark.chars().count() > 2 => before,
        _ => &folded,
    };
    let bare = bare.split_once(" - max ").map_or(bare, |(name, _)| name);
    bare.chars().filter(|character| character.is_alphanumeric()).collect()
}

pub(super) fn is_question(name: &str) -> bool {
    QUESTION.contains(&key(name).as_str())
}

impl Columns {
    /// MMLU's layout: the question, the options, the answer.
    pub fn by_position(columns: std::ops::Range<usize>) -> Self {
        let options = Options::Apart {
            columns: (columns.start + 1..columns.end - 1).collect(),
            first_number: None,
        };
        Self { question: columns.start, answer: columns.end - 1, options, ..Self::default() }
    }

    pub fn by_name<'a>(names: impl Iterator<Item = &'a str>) -> Result<Self, Unrecognised> {
        let keys: Vec<String> = names.map(key).collect();
        let find =
            |names: &[&str]| names.iter().find_map(|name| keys.iter().position(|key| key == name));
        let (question, answer, options) =
            (find(QUESTION), find(ANSWER), find_options(&keys, find(OPTIONS)));
        let known = [question.is_some(), answer.is_some(), options.is_some()];
        let (Some(question), Some(answer), Some(options)) = (question, answer, options) else {
            let wanted = [
                "the question (`question`)",
                "the right answer (`answer`)",
                "the options (`options`, or `A`, `B`, …)",
            ];
            let missing: Vec<_> = wanted
                .into_iter()
                .zip(known)
                .filter(|(_, known)| !known)
                .map(|(wanted, _)| wanted)
                .collect();
            let cause = format!(
                "no field or column is named for {}. Add or rename one",
                missing.join(" or ")
            );
            return Err(Unrecognised { is_header: missing.len() == 1, cause });
        };
        let mut used = vec![question, answer];
        match &options {
            Options::Together { column, .. } => used.push(*column),
            Options::Apart { columns, .. } => used.extend(columns),
            Options::WrongOnly(_) => {}
        }
        if let Some(&twice) =
            used.iter().find(|&&column| keys.iter().filter(|key| **key == keys[column]).count() > 1)
        {
            return Err(Unrecognised {
                is_header: true,
                cause: format!("two fields or columns are named `{}`. Rename one", keys[twice]),
            });
        }
        if let Some(stray) = stray_option(&keys, &options) {
            let cause =
                format!("the options' columns have a gap before `{stray}`. Check their names");
            return Err(Unrecognised { is_header: true, cause });
        }
        let labels = keys.iter().enumerate().filter(|&(column, _)| column != answer).filter_map(
            |(column, key)| {
                let is_list = LABEL_LISTS.contains(&key.as_str());
                (is_list || LABEL.contains(&key.as_str())).then_some((column, is_list))
            },
        );
        Ok(Self {
            question,
            answer,
            options,
            other_answer: (0..keys.len()).find(|&column| {
                column != answer && keys[column] != "label" && ANSWER.contains(&&*keys[column])
            }),
            id: find(ID),
            subject: find(SUBJECT),
            passage: find(PASSAGE),
            origin: find(&["origin"]),
            labels: labels.collect(),
        })
    }
}

/// `Option D` after `Option A` and `Option B`: the name between them is probably misspelt.
fn stray_option(keys: &[String], options: &Options) -> Option<String> {
    let Options::Apart { columns, .. } = options else { return None };
    let mut name = keys[*columns.last()?].clone();
    let mark = name.pop().filter(char::is_ascii_alphanumeric)?;
    name.push(char::from(mark as u8 + 2));
    keys.contains(&name).then_some(name)
}

/// Columns such as `A`, `Option 2` or `选项三`, which must run on from the first without a gap.
fn find_options(keys: &[String], together: Option<usize>) -> Option<Options> {
    let run = |prefix: &str, marks: &mut dyn Iterator<Item = String>| -> Vec<usize> {
        let column = |mark: String| {
            let names =
                [format!("{prefix}{mark}"), format!("{prefix}no{mark}"), format!("{mark}{prefix}")];
            keys.iter().position(|key| names.contains(key))
        };
        marks.map_while(column).collect()
    };
    let apart = OPTION_PREFIXES.iter().flat_map(|prefix| {
        [
            (run(prefix, &mut ('a'..='z').map(String::from)), None),
            (run(prefix, &mut (0..).map(|number: usize| number.to_string())), Some(0)),
            (run(prefix, &mut (1..).map(|number: usize| number.to_string())), Some(1)),
            (run(prefix, &mut "一二三四五六七八九十".chars().map(String::from)), Some(1)),
        ]
    });
    let apart = apart
        .filter(|(columns, _)| columns.len() >= 2)
        .min_by_key(|(columns, _)| std::cmp::Reverse(columns.len()));
    let wrong: Vec<usize> = (0..keys.len())
        .filter(|&column| WRONG_PREFIXES.iter().any(|prefix| keys[column].starts_with(prefix)))
        .collect();
    match (apart, together) {
        (Some((columns, first_number)), _) => Some(Options::Apart { columns, first_number }),
        (None, Some(column)) => {
            Some(Options::Together { column, called_choices: keys[column] == "choices" })
        }
        (None, None) => (!wrong.is_empty()).then_some(Options::WrongOnly(wrong)),
    }
}
