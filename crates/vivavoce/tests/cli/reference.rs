//! Published banks, as they are.

use std::collections::HashSet;

use serde_json::Value;

use crate::support::*;

#[test]
#[ignore = "needs VIVA_REFERENCE_DATA"]
fn xiezhi_converts_row_for_row() {
    for (file, problems) in
        [("train_en", 11), ("train_zh", 0), ("specialty_zh", 1), ("interdiscipline_zh", 3)]
    {
        let path = reference_data(&format!("xiezhi/{file}.json"));
        let ran = TestDir::new().viva(&format!("bank convert {path}")).exits(0);
        let (ours, source) = (ran.lines(), std::fs::read_to_string(path).unwrap());
        assert_eq!(
            (ours.len(), ran.stderr.lines().count()),
            (source.lines().count(), problems),
            "{file}"
        );
        assert_eq!(HashSet::<&str>::from_iter(column(&ours, "id")).len(), ours.len());
        for (ours, theirs) in
            ours.iter().zip(source.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()))
        {
            assert_eq!(ours["question"], text(&theirs["question"]).trim());
            assert_eq!(ours["answer"], text(&theirs["answer"]).trim());
            assert_eq!(
                HashSet::<&str>::from_iter(texts(&ours["options"])),
                text(&theirs["options"]).split('\n').map(str::trim).collect()
            );
            assert_eq!(
                HashSet::<&str>::from_iter(texts(&ours["labels"])),
                texts(&theirs["labels"]).into_iter().collect()
            );
        }
    }
}

#[test]
#[ignore = "needs VIVA_REFERENCE_DATA"]
fn mmlu_and_ceval_agree_with_another_csv_reader() {
    for (folder, has_header) in
        [("mmlu/test", false), ("mmlu/dev", false), ("ceval/val", true), ("ceval/dev", true)]
    {
        let ours = TestDir::new()
            .viva(&format!("bank convert {}", reference_data(folder)))
            .exits(0)
            .lines();
        let mut ours = ours.iter();
        let mut files = Vec::from_iter(
            std::fs::read_dir(reference_data(folder)).unwrap().map(|entry| entry.unwrap().path()),
        );
        files.sort();
        for file in files {
            let subject = file.file_stem().unwrap().to_str().unwrap().rsplit_once('_').unwrap().0;
            for row in csv::ReaderBuilder::new()
                .has_headers(has_header)
                .from_path(&file)
                .unwrap()
                .records()
                .map(Result::unwrap)
            {
                let (question, first) = (ours.next().unwrap(), usize::from(has_header));
                let cell = |index: usize| row[first + index].trim().replace("\r\n", "\n");
                assert_eq!(question["question"], cell(0));
                assert_eq!(question["answer"], cell(1 + "ABCD".find(&cell(5)).unwrap()));
                assert_eq!(texts(&question["labels"]), [subject]);
                assert!(!has_header || question["id"] == format!("{subject}/{}", &row[0]));
            }
        }
        assert!(ours.next().is_none());
    }
}

#[test]
#[ignore = "needs VIVA_REFERENCE_DATA"]
fn smollm2_beats_chance_on_xiezhi_and_is_reported_at_each_level() {
    let [bank, tree] = ["train_en", "subjects_tree_eng"]
        .map(|name| reference_data(&format!("xiezhi/{name}.json")));
    let report = TestDir::new().report(&format!(
        "exam run {bank} --taxonomy {tree} --model {SMOLLM2} --layout cloze --limit 100"
    ));
    let overall = metric(&report, "mrr", "all", "all");
    assert!(number(&overall["low"]) > number(&overall["chance"]), "{overall}");
    let dimensions: HashSet<&str> =
        column(list(&report["metrics"]), "dimension").into_iter().collect();
    assert_eq!(dimensions, HashSet::from(["all", "level 1", "level 2", "level 3"]));
    let medicine = list(&report["references"]).iter().filter(|mark| mark["group"] == "Medicine");
    assert_eq!(Vec::from_iter(medicine.map(|mark| number(&mark["value"]))), [0.805, 0.430]);
}

#[test]
#[ignore = "needs VIVA_REFERENCE_DATA"]
fn xiezhis_own_questions_are_widened_and_have_peoples_marks_beside_them() {
    let (dir, _server) = crate::vendors::OPENAI.desk_saying(crate::vendors::saying("1"));
    let [bank, tree] = ["specialty_zh", "subjects_tree_chn"]
        .map(|name| reference_data(&format!("xiezhi/{name}.json")));
    let items = dir.exam_items(&format!("{bank} --taxonomy {tree} -m openai:m --limit 200"));
    assert!(items.iter().filter(|item| list(&item["options"]).len() == 50).count() > 120);
    let table = dir.viva("show latest").stdout;
    assert!(table.lines().any(|row| row.contains("医学") && row.contains("0.805")), "{table}");
    assert!(table.contains("context only"));
}
