//! People's exam marks in Xiezhi's categories (Gu et al. 2023, arXiv:2306.05783).

use viva_bank::{Dimension, Group};
use viva_run::Reference;

const NOTE: &str = "People's figures are the Xiezhi paper's exam marks, not a score on these \
     questions: context only.";

/// A category in English and Chinese, with top and average marks. Military Science has none.
const MARKS: [(&str, &str, f64, f64); 12] = [
    ("Philosophy", "哲学", 0.856, 0.453),
    ("Economics", "经济学", 0.871, 0.520),
    ("Jurisprudence", "法学", 0.761, 0.460),
    ("Pedagogy", "教育学", 0.854, 0.510),
    ("Literature", "文学", 0.825, 0.560),
    ("History", "历史学", 0.854, 0.460),
    ("Science", "理学", 0.926, 0.394),
    ("Engineering", "工学", 0.928, 0.380),
    ("Agronomy", "农学", 0.902, 0.333),
    ("Medicine", "医学", 0.805, 0.430),
    ("Management Studies", "管理学", 0.857, 0.513),
    ("Art Studies", "艺术学", 0.821, 0.400),
];

fn category(name: &str) -> Option<usize> {
    MARKS.iter().position(|&(english, chinese, ..)| name == english || name == chinese)
}

pub(super) fn beside(group: &Group) -> Vec<Reference> {
    let is_top = matches!(group.dimension, Dimension::Level(1) | Dimension::Label);
    let Some((_, _, top, average)) =
        category(&group.name).filter(|_| is_top).map(|index| MARKS[index])
    else {
        return Vec::new();
    };
    let reference = |(name, value): (&str, _)| Reference {
        name: name.to_owned(),
        dimension: group.dimension.to_string(),
        group: group.name.clone(),
        value,
        note: NOTE.to_owned(),
        metric: None,
        condition: None,
    };
    [("top people", top), ("avg people", average)].map(reference).into()
}
