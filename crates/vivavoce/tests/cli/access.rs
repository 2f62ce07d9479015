//! Who can read the store and reach the servers, and what outlives Viva.

use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use crate::compare::{exam_items, field};
use crate::sandbox::{ROLES, stage};
use crate::support::*;
use crate::viewer::get;

fn mode(dir: &TestDir, name: &str) -> u32 {
    dir.path(name).metadata().unwrap().permissions().mode() & 0o777
}

#[test]
fn off_loopback_the_viewer_and_the_review_page_need_a_token() {
    let dir = TestDir::new();
    dir.write_bank(2);
    for (command, page) in [("view", "/"), ("bank review bank.jsonl", "/review")] {
        let (_server, link) = dir.serve(&format!("{command} --host 0.0.0.0"));
        let (address, path) = link.split_at(link.find('/').unwrap());
        for refused in [page, "/runs/latest", "/pictures/a.jpg", "/?token=guess"] {
            assert!(get(address, "box.lan", refused).starts_with("HTTP/1.1 401"), "{refused}");
        }
        assert!(crate::review::post(address, "/review", "n=1").starts_with("HTTP/1.1 401"));
        let admitted = get(address, "box.lan", path);
        assert!(admitted.contains(&format!("location: {page}\r\n")), "{admitted}");
        let cookie = admitted.split("set-cookie: ").nth(1).unwrap().split(';').next().unwrap();
        assert!(
            get(address, &format!("box.lan\r\ncookie: {cookie}"), page).starts_with("HTTP/1.1 200")
        );
        let token = path.rsplit('=').next().unwrap();
        assert!(
            get(address, "box.lan", &format!("//elsewhere.invalid/?token={token}"))
                .contains("location: /\r\n")
        );
    }
}

#[test]
fn a_store_is_its_owners_alone_and_a_rewritten_file_keeps_its_mode() {
    let (dir, _server) = field(5);
    exam_items(&dir, "run", "-m openai:base");
    let open = dir
        .program("find")
        .args([".viva", "-perm", "/077", "!", "-name", ".gitignore"])
        .output()
        .unwrap();
    assert_eq!(Ran::from(open).exits(0).stdout, "");
    dir.write("out.csv", "old");
    std::fs::set_permissions(dir.path("out.csv"), PermissionsExt::from_mode(0o640)).unwrap();
    dir.viva("export run --out out.csv").exits(0);
    assert_eq!((mode(&dir, "out.csv"), dir.read("out.csv").lines().count()), (0o640, 6));
}

#[test]
fn a_store_on_a_read_only_disk_can_be_read() {
    let (dir, _server) = field(5);
    exam_items(&dir, "run", "-m openai:base");
    // Permissions would not hold back root.
    let read_only = |arguments: &str| {
        let (mut command, store) = (dir.program("bwrap"), dir.path(".viva"));
        command.args(["--dev-bind", "/", "/", "--ro-bind"]).args([&store, &store]);
        Ran::from(
            command.arg(env!("CARGO_BIN_EXE_viva")).args(arguments.split(' ')).output().unwrap(),
        )
    };
    for arguments in ["runs", "show run", "export run --format html", "compare run run"] {
        assert!(!read_only(arguments).exits(0).stdout.is_empty());
    }
    read_only("exam run bank.jsonl -m openai:base").exits(2).says(&["--store"]);
}

#[test]
fn an_agents_processes_end_when_viva_is_killed() {
    let (dir, _server) = stage();
    let mut command = dir.command(&format!("sandbox run cases.yaml {ROLES} --agent"));
    let mut viva = Running(
        command.arg("cmd:sh -c '(sleep 2; touch outlived) & touch begun; wait'").spawn().unwrap(),
    );
    assert!((0..600).any(|_| {
        std::thread::sleep(Duration::from_millis(50));
        dir.path("begun").exists()
    }));
    viva.0.kill().unwrap();
    std::thread::sleep(Duration::from_millis(2500));
    assert!(!dir.path("outlived").exists());
}
