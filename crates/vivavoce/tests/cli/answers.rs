//! Which option a bank's answer means.

use crate::banks::convert;
use crate::support::*;

fn answers(contents: &str, flags: &str) -> Vec<String> {
    column(&convert("quiz.txt", contents, flags).exits(0).lines(), "answer")
        .into_iter()
        .map(str::to_owned)
        .collect()
}

#[test]
fn an_answer_is_a_letter_a_number_or_a_text() {
    let sheet = |answers: &[&str]| {
        format!(
            "question,A,B,C,answer\n{}",
            answers
                .iter()
                .enumerate()
                .map(|(n, answer)| format!("Q{n},red,green,blue,{answer}\n"))
                .collect::<String>()
        )
    };
    assert_eq!(
        answers(&sheet(&["b", "(B)", "Ｂ", "Option B", "B (green)", "GREEN", "green."]), ""),
        ["green"; 7]
    );
    assert_eq!(answers(&sheet(&["1", "3.0"]), ""), ["red", "blue"]);
    assert_eq!(answers(&sheet(&["1", "0"]), ""), ["green", "red"]);

    convert("quiz.csv", sheet(&["1", "2"]), "").exits(2).says(&[
        "line 2",
        "\"green\" (--answer-format from-0)",
        "\"red\" (--answer-format from-1)",
    ]);
    convert("quiz.csv", sheet(&["0", "3"]), "").exits(2).says(&["--answer-format"]);
    assert_eq!(answers(&sheet(&["1", "2"]), "--answer-format from-1"), ["red", "green"]);
    assert_eq!(
        answers("question,option 1,option 2,option 3,answer\nQ,red,green,blue,2\n", ""),
        ["green"]
    );
}

#[test]
fn a_number_that_is_also_an_option_is_settled_by_other_rows_or_by_a_flag() {
    let sum = "question,A,B,C,D,answer\n1+1?,4,3,2,1,2\n";
    convert("quiz.csv", sum, "").exits(2).says(&[
        "ambiguous",
        "\"2\" (--answer-format text)",
        "\"3\" (--answer-format from-1)",
    ]);
    assert_eq!(answers(sum, "--answer-format text"), ["2"]);
    assert_eq!(answers(&format!("{sum}Sky?,red,green,grey,blue,blue\n"), ""), ["2", "blue"]);
    assert_eq!(answers(&format!("{sum}Sky?,red,green,grey,blue,4\n"), ""), ["3", "blue"]);
    assert_eq!(
        answers(r#"{"question": "1+1?", "choices": ["4", "2", "3", "1"], "answer": 1}"#, ""),
        ["2"]
    );
    let mistyped = "question,A,B,C,D,answer\nSky?,red,green,grey,blue,blue\n2+2?,1,2,3,5,4\n";
    assert_eq!(
        convert("quiz.csv", mistyped, "").says(&["line 3", "may mean \"5\""]).lines().len(),
        1
    );
}

#[test]
fn no_slip_moves_the_key_silently() {
    assert_eq!(
        answers("question,options,answer\nQ,red||blue|green,C\nR,a|b|c|d\nS,a|b|c|d,A\n", ""),
        ["blue", "a"]
    );
    assert_eq!(
        answers(
            r#"{"question": "Q", "options": {"A": "a", "B": "b", "D": "d", "E": "e"}, "answer": "D"}"#,
            ""
        ),
        ["d"]
    );
    assert_eq!(
        answers(
            r#"{"question": "Q", "choices": [{"label": "B", "text": "x"}, {"label": "A", "text": "y"}], "answer": "A"}"#,
            ""
        ),
        ["y"]
    );
    let sheet = "question,A,B,C,D,answer,why\nSky?,red,green,grey,blue,blue,\nLength?,4 m,8 m,12 m,16 m,4,\nDose?,Vitamin C,Iron,Zinc,Salt,C,\n1,000/500?,1,2,3,4,B,\n";
    let ran = convert("quiz.csv", sheet, "").says(&[
        "line 3: the answer",
        "line 4: the answer",
        "line 5: the row has 8 cells",
    ]);
    assert_eq!(ran.lines().len(), 1);
    let numbered =
        convert("quiz.csv", "Question #,Question,Option #1,Option #2,Answer\n7,Why?,x,y,B\n", "")
            .lines();
    assert_eq!((text(&numbered[0]["id"]), text(&numbered[0]["question"])), ("7", "Why?"));
}

#[test]
fn doubtful_headers_and_keys_are_named() {
    for (sheet, phrase) in [
        (
            "Question,Option A,Option B,Opton C,Option D,Answer\nQ,w,x,y,z,B\n",
            "gap before `optiond`",
        ),
        ("Question,Text,A,B,Answer\n1,Why?,x,y,B\n", "only a number"),
        ("Question,A,B,Answer,Key\nQ,x,y,A,B\n", "two columns give the answer"),
        (
            "question,A,B,C,answer\nScurvy?,C,D,A,A\nP,x,y,z,z\nQ,x,y,z,A\n",
            "line 2: the answer \"A\" is ambiguous",
        ),
    ] {
        convert("quiz.csv", sheet, "").says(&[phrase]);
    }
    assert_eq!(
        answers(
            "题目,选项,答案\n胆汁？,A．肝B．胰C．脾,A\n尿？,（A）肝（B）胰（C）肾,C\n血？,肝|心,B\n",
            ""
        ),
        ["肝", "肾", "心"]
    );
}
