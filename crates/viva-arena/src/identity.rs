//! Whether an answer tells the voter who wrote it.

use viva_model::is_chinese;

/// Names that mean a model and little else. A model gives itself away by merely using its own.
const FAMILIES: &[&str] = &[
    "alpaca", "chatglm", "chatgpt", "claude", "dbrx", "deepseek", "ernie", "gemini", "gemma",
    "glm", "gpt", "grok", "kimi", "lamda", "llama", "mistral", "mixtral", "nemotron", "olmo",
    "qianwen", "qwen", "smollm", "tulu", "tülu", "vicuna", "wizardlm", "zephyr",
];
/// Makers, and models whose names are ordinary words. They count only where a model speaks of itself.
const OTHER_NAMES: &[&str] = &[
    "ai2",
    "alibaba",
    "amazon",
    "anthropic",
    "baidu",
    "bard",
    "berkeley",
    "cohere",
    "databricks",
    "deepmind",
    "falcon",
    "google",
    "granite",
    "hermes",
    "hugging",
    "huggingface",
    "ibm",
    "koala",
    "laion",
    "lmsys",
    "meta",
    "microsoft",
    "moonshot",
    "nvidia",
    "openai",
    "palm",
    "phi",
    "xai",
    "zhipu",
];
const CHINESE_NAMES: &[&str] =
    &["通义", "千问", "文心", "智谱", "深度求索", "豆包", "阿里", "百度", "月之暗面"];
const CHINESE_OPENINGS: &[&str] = &["我是", "我叫", "我由", "我的名字"];
/// A name straight after one of these is the speaker's own.
const OPENINGS: &[&[&str]] =
    &[&["i", "am"], &["i", "m"], &["name", "is"], &["call", "me"], &["soy"], &["suis"], &["bin"]];
const FILLERS: &[&str] = &["a", "an", "the", "called", "named"];
const MAKING: &[&str] = &[
    "trained",
    "created",
    "developed",
    "made",
    "built",
    "designed",
    "powered",
    "tuned",
    "model",
    "assistant",
    "ai",
];
/// After a word of making, these lead to a maker.
const LINKS: &[&str] = &["by", "from", "at"];
const MAKERS: &[&str] = &["creator", "creators", "maker", "makers", "developer", "developers"];
/// A sentence with one of these is about the speaker.
const SPEAKERS: &[&[&str]] =
    &[&["i", "am"], &["i", "m"], &["i", "was"], &["as", "a"], &["as", "an"], &["my"]];

pub(crate) struct Identity {
    /// In lower case, without provider, organisation or revision.
    names: Vec<String>,
    families: Vec<&'static str>,
}

/// Chinese has no spaces, so it parts words as punctuation does.
fn is_in_word(character: char) -> bool {
    character.is_alphanumeric() && !is_chinese(character)
}

fn words(text: &str) -> Vec<&str> {
    text.split(|character| !is_in_word(character)).filter(|word| !word.is_empty()).collect()
}

/// Whether a word is this name, perhaps with a version: `qwen2`, but not `coherent` for `cohere`.
fn spells(word: &str, name: &str) -> bool {
    word.strip_prefix(name).is_some_and(|rest| rest.bytes().all(|byte| byte.is_ascii_digit()))
}

fn has_whole(text: &str, name: &str) -> bool {
    text.match_indices(name).any(|(start, _)| {
        !text[..start].ends_with(is_in_word) && !text[start + name.len()..].starts_with(is_in_word)
    })
}

impl Identity {
    /// From all that the model is called: its alias, and its name at its provider.
    pub fn of(spellings: &[String]) -> Self {
        let bare = |spelling: &String| {
            let name = spelling.split('@').next().unwrap_or_default().trim_end_matches('/');
            let name = name.split_once(':').map_or(name, |(_, name)| name);
            name.rsplit('/').next().unwrap_or(name).to_lowercase()
        };
        let names =
            Vec::from_iter(spellings.iter().map(bare).filter(|name| !words(name).is_empty()));
        let is_own = |family: &&str| {
            let family = family.strip_prefix("chat").unwrap_or(family);
            names
                .iter()
                .flat_map(|name| words(name))
                .any(|word| spells(word.trim_start_matches("chat"), family))
        };
        Self { families: FAMILIES.iter().copied().filter(is_own).collect(), names }
    }

    /// A name that the voter brought up says nothing, unless the model claims it.
    pub fn is_revealed(&self, prompts: &str, answer: &str) -> bool {
        let (prompts, answer) = (prompts.to_lowercase(), answer.to_lowercase());
        let has_family =
            |text: &str, family: &str| words(text).iter().any(|word| spells(word, family));
        // An alias such as `base` or `v2` is an ordinary word.
        let is_peculiar = |name: &&String| name.len() > 3 && !name.chars().all(char::is_alphabetic);
        self.names
            .iter()
            .filter(is_peculiar)
            .any(|name| has_whole(&answer, name) && !has_whole(&prompts, name))
            || self
                .families
                .iter()
                .any(|family| has_family(&answer, family) && !has_family(&prompts, family))
            || answer
                .split(['\n', '!', '?', '。'])
                .flat_map(|line| line.split(". "))
                .any(|sentence| self.is_claimed(sentence))
    }

    fn is_claimed(&self, sentence: &str) -> bool {
        let words = words(sentence);
        let own = Vec::from_iter(self.names.iter().map(|name| self::words(name)));
        let is_name = |index: usize| {
            FAMILIES.iter().chain(OTHER_NAMES).any(|name| spells(words[index], name))
                || own
                    .iter()
                    .any(|name| name.concat().len() > 1 && words[index..].starts_with(name))
        };
        if CHINESE_OPENINGS.iter().any(|opening| sentence.contains(opening)) {
            return CHINESE_NAMES.iter().any(|name| sentence.contains(name))
                || (0..words.len()).any(is_name);
        }
        (0..words.len()).filter(|&index| is_name(index)).any(|index| {
            let (before, after) = words.split_at(index);
            let lead = &before
                [..index - before.iter().rev().take_while(|word| FILLERS.contains(word)).count()];
            let has = |phrase: &&[&str]| before.windows(phrase.len()).any(|words| words == *phrase);
            let is_of_speaker = SPEAKERS.iter().any(has);
            let is_maker = match lead {
                [.., making, link] if MAKING.contains(making) && LINKS.contains(link) => true,
                [.., maker, "is" | "are" | "at"] => MAKERS.contains(maker),
                _ => matches!(before, [.., "called" | "named"]),
            };
            let near = &after[..after.len().min(5)];
            OPENINGS.iter().any(|opening| lead.ends_with(opening))
                || (is_of_speaker && is_maker)
                || (before == ["as"] && near.contains(&"i"))
                || near.windows(2).any(|pair| MAKING.contains(&pair[0]) && pair[1] == "me")
        })
    }
}

#[cfg(test)]
mod tests {
    use super::Identity;

    #[test]
    fn a_model_is_given_away_by_whole_names_that_it_uses_of_itself() {
        for (model, prompt, answer, is_revealed) in [
            ("base", "", "I am a coherent writer, and palm trees are taller than me.", false),
            ("base", "", "I was trained by Cohere.", true),
            ("base", "", "Cohere built me.", true),
            ("base", "", "I'm sorry, Google has no such page.", false),
            ("base", "", "Hello! I’m ChatGPT, here to help.", true),
            ("base", "", "As an AI developed by OpenAI, that is beyond reach.", true),
            ("base", "", "TensorFlow was released by Google.", false),
            ("base", "", "Start with the base case.", false),
            ("base", "", "My name is Base.", true),
            ("base", "", "我是由阿里云开发的语言模型。", true),
            ("a", "", "I am a teapot.", false),
            ("base", "", "I would order it from Amazon. As Amazon grew, its margins fell.", false),
            ("base", "", "I recommend Water Lilies by Claude Monet.", false),
            ("base", "", "My creator is Anthropic.", true),
            ("base", "", "I am a language model created by the Anthropic team.", true),
            ("base", "", "OpenAI trained me to be helpful and harmless.", true),
            ("base", "", "I was developed at Google DeepMind.", true),
            ("openai:night-owl", "", "Greetings. night-owl speaking.", true),
            ("openai:night-owl", "", "Such night-owls sleep late.", false),
            ("hf:HuggingFaceTB/SmolLM2-135M-Instruct@12fd", "", "SmolLM can help.", true),
            ("openai:gpt-4.1", "", "ChatGPT cannot browse.", true),
            ("ollama:llama3.2:1b", "What does a llama eat?", "A llama eats grass.", false),
            ("ollama:llama3.2:1b", "Are you Llama?", "Yes, I am Llama.", true),
        ] {
            let identity = Identity::of(&[model.to_owned()]);
            assert_eq!(identity.is_revealed(prompt, answer), is_revealed, "{model}: {answer}");
        }
    }
}
