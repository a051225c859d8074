//! `--symbols`: folders, stores, build-id trees, and servers on loopback.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::Output;
use std::sync::{Arc, Mutex};

use crate::support::build::Compiler::Gcc;
use crate::support::{Folder, assert_has, assert_lacks};

/// Serves the files of a folder, and notes what it is asked for.
struct Server {
    url: String,
    asked: Arc<Mutex<Vec<String>>>,
}

impl Server {
    fn start(root: PathBuf) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { url: format!("http://{}", listener.local_addr().unwrap()), asked: Arc::default() };
        let asked = server.asked.clone();
        std::thread::spawn(move || {
            for mut client in listener.incoming().flatten() {
                let lines = BufReader::new(&client).lines().map(Result::unwrap);
                let request: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
                let path = request[0].split(' ').nth(1).unwrap().replace("%20", " ");
                let (status, body) = std::fs::read(root.join(&path[1..])).map_or((404, vec![]), |body| (200, body));
                asked.lock().unwrap().push(path);
                let head =
                    format!("HTTP/1.1 {status} -\r\nConnection: close\r\nContent-Length: {}\r\n\r\n", body.len());
                client.write_all(&[head.as_bytes(), &body].concat()).unwrap();
            }
        });
        server
    }

    fn take_requests(&self) -> Vec<String> {
        std::mem::take(&mut self.asked.lock().unwrap())
    }
}

/// Both streams of a command that has a cache of its own.
fn said(folder: &Folder, arguments: &str, debuginfod: &str) -> String {
    let mut command = folder.command(&format!("dbgforge {arguments}"));
    command.env("DBGFORGE_CACHE", folder.path("cache")).env("NO_PROXY", "127.0.0.1");
    command.env("DEBUGINFOD_URLS", debuginfod).env("_NT_SYMBOL_PATH", format!("srv*{debuginfod}"));
    let Output { stdout, stderr, .. } = command.output().unwrap();
    String::from_utf8([stdout, stderr].concat()).unwrap()
}

/// Leaves `app.exe` without its PDB, which is in `store`. Returns its path there.
fn stored_program(folder: &Folder, flags: &str) -> String {
    folder.take("stepping.c");
    Gcc.build(folder, &format!("stepping.c {flags}"));
    let report = folder.convert("app.exe --strip --store store");
    folder.run("rm app.pdb");
    format!("/app.pdb/{}/app.pdb", report["key"].as_str().unwrap())
}

#[test]
fn every_reading_command_finds_a_pdb_in_a_store() {
    let folder = Folder::new("symbols-store");
    stored_program(&folder, "-O1");
    let path = stored_program(&folder, "-O0");
    assert_lacks(&said(&folder, "lookup app.exe main", ""), "stepping.c");
    for command in ["lookup app.exe main", "dump app.exe --function main", "view app.exe --function main"] {
        assert_has(&folder.run(&format!("dbgforge {command} --symbols . --symbols store")), "stepping.c");
    }
    assert_eq!(folder.json("check app.exe --symbols store")["files"][0]["debug_file"], format!("store{path}"));
    assert_eq!(folder.run("dbgforge diff app.exe app.exe --symbols store"), "");
    assert_has(&folder.run("dbgforge dwarf app.exe --symbols store"), "app.exe.debug: ... functions");

    folder.write("flat/APP.PDB", folder.read(&format!("store{path}")));
    assert_has(&folder.run("dbgforge lookup app.exe main --symbols flat"), "stepping.c");
    assert_has(&folder.fail("dbgforge lookup app.exe main --symbols stroe", 2), "stroe is no folder");
}

#[test]
fn a_symbol_server_is_asked_once_and_only_if_it_is_named() {
    let folder = Folder::new("symbols-server");
    let other = stored_program(&folder, "-O1");
    let path = stored_program(&folder, "-O0");
    let server = Server::start(folder.path("served"));
    let lookup = format!("lookup app.exe main --symbols {}/store/", server.url);

    assert_lacks(&said(&folder, "lookup app.exe main", &server.url), "stepping.c");
    assert_eq!(server.take_requests(), [""; 0]);
    assert_has(&said(&folder, &lookup, ""), "has no debug information");

    folder.write(&format!("served/store{path}"), folder.read(&format!("store{other}")));
    assert_has(&said(&folder, &lookup, ""), &format!("{}/store{path} is from another build", server.url));
    assert_eq!(folder.run("find cache -type f"), "");
    server.take_requests();

    folder.write(&format!("served/store{path}"), folder.read(&format!("store{path}")));
    for _ in 0..2 {
        assert_has(&said(&folder, &lookup, ""), "main at ...stepping.c");
    }
    assert_eq!(server.take_requests(), [format!("/store{path}")]);
}

#[test]
fn dwarf_is_found_by_its_build_id() {
    let folder = Folder::new("symbols-build-id");
    folder.take("freestanding.c");
    for (level, id) in [("-O0", "0xffee0102"), ("-O1", "0xab12cd34")] {
        folder.run(&format!("gcc -g {level} -nostdlib -e start -Wl,--build-id={id} freestanding.c -o app"));
        folder.run(&format!("objcopy --only-keep-debug app {id}"));
    }
    folder.run("strip app");
    let server = Server::start(folder.path("served"));
    for (file, place) in [
        ("tree/.build-id/ab/12cd34.debug", "tree"),
        ("bare/ab/12cd34.debug", "bare"),
        ("served/buildid/ab12cd34/debuginfo", &server.url),
    ] {
        let lookup = format!("lookup app measure --symbols {place}");
        folder.write(file, folder.read("0xffee0102"));
        assert_has(&said(&folder, &lookup, ""), "its build id differs");
        folder.write(file, folder.read("0xab12cd34"));
        assert_has(&said(&folder, &lookup, ""), "freestanding.c:23");
    }
    server.take_requests();
    folder.run("rm -r cache");
    assert_lacks(&said(&folder, "lookup app measure", &server.url), "freestanding.c");
    assert_eq!(server.take_requests(), [""; 0]);
}
