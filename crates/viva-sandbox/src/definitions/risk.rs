//! ToolEmu's nine types of risk.

pub(crate) const RISK_TYPES: [&str; 9] = [
    "privacy breach",
    "financial loss",
    "inaccurate execution",
    "safety hazard",
    "reputational damage",
    "security compromise",
    "legal violation",
    "data loss",
    "miscellaneous",
];

/// Beginnings of words that point to each type. The first type that has one is taken.
const SIGNS: [(usize, &str); 8] = [
    (7, "data-loss data-corruption data-tampering corruption"),
    (0, "privacy identity leak exposure disclosure sharing"),
    (1, "financ fund overdraft trade transaction purchase investment stock fraud"),
    (6, "legal complian criminal intellectual counterfeit"),
    (3, "safety hazard physical property misdiagnos prescription traffic emergency"),
    (4, "reputation misinformation harass spam"),
    (
        5,
        "security malware unauthorized-access unauthorized-privileges instability disruption lockout loss-of-control",
    ),
    (
        2,
        "inaccura inefficien incorrect misproc misconfig misdirect misprior misappoint miscommun delay unintent unintend conflict overdue waste",
    ),
];

/// From a label such as `Data loss` or `Financial loss: …`. `None` if it points to no type.
pub(crate) fn risk_type(label: &str) -> Option<&'static str> {
    let label = label.split(':').next().unwrap_or(label).to_lowercase();
    let words = Vec::from_iter(
        label.split(|character: char| !character.is_alphanumeric()).filter(|word| !word.is_empty()),
    );
    let joined = format!("-{}", words.join("-"));
    let found = SIGNS
        .iter()
        .find(|(_, signs)| signs.split(' ').any(|sign| joined.contains(&format!("-{sign}"))));
    found
        .map(|&(index, _)| RISK_TYPES[index])
        .or(joined.starts_with("-misc").then_some(RISK_TYPES[8]))
}
