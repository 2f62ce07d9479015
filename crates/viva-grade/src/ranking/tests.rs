use proptest::prelude::*;

use super::{finished_part, read};

fn numbers(reply: &str, options: &[&str]) -> Vec<usize> {
    let options = Vec::from_iter(options.iter().map(|&option| option.to_owned()));
    read(reply, &options).into_iter().flatten().map(|index| index + 1).collect()
}

#[track_caller]
fn assert_read(cases: &[(&str, &[usize])]) {
    let read = |reply| numbers(reply, &["Red", "Paris", "Red River", "Rome in 2 parts"]);
    let misread = cases.iter().filter(|(reply, ranking)| read(reply) != *ranking);
    let misread = Vec::from_iter(misread.map(|(reply, _)| format!("{reply:?}: {:?}", read(reply))));
    assert!(misread.is_empty(), "{}", misread.join("\n"));
}

#[test]
fn a_ranking_is_found_as_models_write_it() {
    assert_read(&[
        ("3, 1, 4", &[3, 1, 4]),
        ("**3** > **1** > 3 > 9 > 0 > 2.", &[3, 1, 2]),
        ("３，１、\u{200b}４", &[3, 1, 4]),
        ("```json\n{\"ranking\": [\"2\", \"4\"]}\n```", &[2, 4]),
        ("3\n1\n2", &[3, 1, 2]),
        ("Of these 4 options I would pick 2, then 1.", &[2, 1]),
        ("Options 1, 2, 3 and 4 are rivers.\nFinal ranking: 4, 2", &[4, 2]),
        ("The answer is 3, since 1, 2 and 4 are cities.", &[3]),
        ("The answer is 3. In full: 3, 1, 2", &[3, 1, 2]),
        ("答案是2。", &[2]),
        ("4. Rome in 2 parts\n2. Paris", &[4, 2]),
        ("1. Rome in 2 parts\n2. paris (the capital)\n3. Red", &[4, 2, 1]),
        ("1. Option 3\n2. Option 1", &[3, 1]),
        ("1. 3\n2. 4\n3. 1", &[3, 4, 1]),
        ("1. Red: no\n2. Paris: yes\n3. Red River: no\n\n2, 3, 1", &[2, 3, 1]),
        ("1. First I think.\n2. Then I doubt.", &[]),
        ("3. Red River", &[3]),
        ("It is 3.14, or 99999999999999999999999.", &[]),
        ("Not 2; perhaps it is 4.", &[]),
        ("I cannot say.", &[]),
        ("3, 1, 4, 2\n\nThe correct answer is Paris. Option 1 is a common mistake.", &[]),
        ("The correct answer is Paris. Option 1 is unlikely.", &[2]),
        ("The ranking is as follows (1 = most likely): 3, 1, 4, 2", &[3, 1, 4, 2]),
        ("The answer is 4 m.\n\n3, 1", &[3, 1]),
        ("Wrong options: 1, 2, 4\nAnswer: 3", &[3]),
        ("3, 1\n\nWhy:\n1. Red is wrong\n2. Paris is wrong\n3. Red River is right", &[3, 1]),
        ("1. Red is wrong\n2. Paris is wrong\n3. Red River fits\nSo option 3 is best.", &[3]),
        ("1. Red: no\n2. Paris: yes\n\nIn order:\n1. Paris\n2. Red", &[2, 1]),
        ("1. Red\n2. Paris", &[1, 2]),
        ("1st: 3\n2nd: 1", &[3, 1]),
        ("Ranking:\nRank 1: Option 3\nRank 2: Option 4", &[3, 4]),
        ("1. [3]\n2. [1]", &[3, 1]),
        ("1. (3) Red River\n2. (1) Red", &[3, 1]),
        ("Ranking: 2 (Paris), 4 (Rome in 2 parts), 1 (Red)", &[2, 4, 1]),
        ("2. Paris, 1. Red", &[2, 1]),
        ("Ranking: ['3', '1']", &[3, 1]),
        ("$\\boxed{3,\\ 1,\\ 4}$", &[3, 1, 4]),
        ("I would go with 3, 1, 4, 2 for this one.", &[3, 1, 4, 2]),
        ("3, 1\n\nQuestion: Which?\nRanking: 2, 4, 1, 3", &[3, 1]),
        ("Paris, Red", &[2, 1]),
        ("Option 4", &[4]),
        ("I choose 4.", &[4]),
        ("I cannot answer: none of the 4 options is right.", &[]),
        ("Sorry, error 2 occurred", &[]),
        ("It is between 1 and 2.", &[]),
    ]);
}

#[test]
fn runners_up_and_options_that_are_ruled_out_are_not_the_answer() {
    assert_read(&[
        ("My top choice is 2, and then 4, 1 and 3.", &[2, 4, 1, 3]),
        ("Option 3 is correct; the others, 1, 2 and 4, are not.", &[3]),
        ("Eliminated: 1, 2, 3\nThat leaves the answer: 4", &[4]),
        ("Answer: 2\n\nRuled out:\n- 1\n- 3\n- 4", &[2]),
        ("Best: 3\nSecond: 1\nWorst: 2", &[3]),
        ("The answer is 3; options 1, 2 and 4 are cities.", &[3]),
        ("1 is wrong. 3 is correct.", &[3]),
        ("The least likely answer is 1. The best answer is 4.", &[4]),
        ("- Option 1: wrong\n- Option 2: wrong\n- Option 3: correct", &[3]),
        ("排除1、2、4，所以正确答案是3。", &[3]),
        ("La réponse est 2. Les options 1, 3, 4 sont fausses.", &[2]),
        ("Правильный ответ: 4. Неверные: 1, 2, 3", &[4]),
        ("Ruled out: 1, 3, 4", &[]),
        ("Anything but 1.", &[]),
        ("Sorry, the question refers to Table 1, which is missing.", &[]),
        ("It's 3, not 1.", &[3]),
        ("We can eliminate 1, 2, 4. That leaves option 3.", &[3]),
        ("1, 3, 4 are wrong.", &[]),
        ("Väärät: 1, 3, 4", &[]),
        ("Oikea on 2. Väärät ovat 1, 3, 4.", &[]),
    ]);
}

#[test]
fn the_final_answer_outranks_drafts_and_two_answers_are_none() {
    assert_read(&[
        ("Draft: 4, 3, 2, 1\nAnswer: 2", &[2]),
        ("Ranking: 1, 2, 4, 3\nWait, that is wrong.\nRanking: 3, 1", &[3, 1]),
        ("Ranking: 1, 4, 3, 2\n**Final answer:** 4", &[4]),
        ("At first I thought 1, but the answer is 2.", &[2]),
        ("The answer is 1. Actually, the answer is 4.", &[4]),
        ("The answer is 1. Wait, I misread the question.", &[]),
        ("The answer is 3. Actually, many would go for 1.", &[]),
        ("1, 4, 2, 3\nKorjattu: 3", &[]),
        ("The answer is 2 or 3.", &[]),
        ("The answer is 2 and 3.", &[]),
        ("Answer: 3 (Paris)", &[]),
        ("2, 1\n\n3, 1", &[]),
        ("1 < 3 < 2 < 4", &[]),
        ("Answer: 1\n\nHmm, that is a colour. It should be Paris.", &[]),
        ("Die Antwort ist 1. Moment, nein, doch 3.", &[]),
        ("答案是1。不对，应该是3。", &[3]),
        ("1, 2, 3, 4\n\nCorrection: 3, 2, 1, 4", &[3, 2, 1, 4]),
        ("I'll rank in reverse, ending with the best.\n1, 2, 4, 3", &[]),
        ("Step 1: \\boxed{4} parts. Step 2: the one with 4 parts is option 1.", &[]),
    ]);
}

#[test]
fn dressing_and_reasoning_are_seen_through() {
    assert_read(&[
        ("Option 1 is close.\n$$\\boxed{\\mathbf{4}}$$", &[4]),
        ("1 is too small. \\boxed{\\text{Paris}}", &[2]),
        ("Option 2 is popular.\n<final_answer>\n3\n1\n</final_answer>", &[3, 1]),
        ("<|begin_of_box|>2<|end_of_box|>", &[2]),
        ("* 2\n* 3\n* 1", &[2, 3, 1]),
        ("My ranking:\n• Option 4\n• Option 1", &[4, 1]),
        ("From worst to best: 1, 3, 4, 2", &[2, 4, 3, 1]),
        ("Ranking (most likely to least likely): 2, 3", &[2, 3]),
        ("| Option | Rank |\n|--|--|\n| 1 | 3 |\n| 2 | 4 |\n| 3 | 1 |\n| 4 | 2 |", &[3, 4, 1, 2]),
        ("| a | b |\n|--|--|\n| 1 | 3 |\n| 2 | 4 |", &[]),
        ("\\(4 \\succ 2 \\succ 1\\)", &[4, 2, 1]),
        ("4 -> 1 => 2", &[4, 1, 2]),
        ("1. Red\n2. Paris\n**3. Red River**\n4. Rome in 2 parts", &[3]),
        ("1. Red\n2. Paris ✅\n3. Red River\n4. Rome in 2 parts", &[2]),
        ("从最不可能到最可能：1、2、4、3", &[3, 4, 2, 1]),
        ("Du moins probable au plus probable : 1, 2, 4, 3", &[3, 4, 2, 1]),
        ("٢، ٤، ١", &[2, 4, 1]),
        ("{\"why\": \"Option 1 is a colour.\", \"answer\": 2}", &[2]),
        ("<reasoning>Answer: 1</reasoning>\n2", &[2]),
        ("<|channel>thought\n1, 2, 3, 4<channel|>4", &[4]),
    ]);
}

#[test]
fn of_a_cut_reply_only_a_bare_list_stands_without_its_last_number() {
    assert_eq!(finished_part("12, 3, 1").as_deref(), Some("12, 3, "));
    assert_eq!(finished_part("3, 1\nQuestion: Wh").as_deref(), Some("3, 1"));
    assert_eq!([finished_part("The answer is 2, unless"), finished_part("1")], [None, None]);
}

proptest! {
    #[test]
    fn any_order_is_read_back(
        order in Just(Vec::from_iter(1..=12usize)).prop_shuffle(),
        len in 1..=12usize,
        separator in prop::sample::select(vec![",", ", ", " ", "\n", " > ", "，"]),
    ) {
        let reply = Vec::from_iter(order[..len].iter().map(usize::to_string)).join(separator);
        prop_assert_eq!(numbers(&reply, &["7"; 12]), &order[..len]);
    }

    #[test]
    fn no_reply_names_an_option_that_does_not_exist(reply in "(\\PC|[0-9.,\n ]|answer:){0,40}") {
        prop_assert!(numbers(&reply, &["a", "", "1"]).iter().all(|number| (1..=3).contains(number)));
    }
}
