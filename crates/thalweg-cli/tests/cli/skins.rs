//! The command, an upload, a watched folder and the facade are skins over one way of ingesting.

use std::net::TcpStream;

use serde_json::json;
use thalweg::{
    log::{Pattern, Read, StreamEvent},
    sources::{File, FileOptions, ingest_file},
};

use crate::{serving::Running, *};

/// Given with the first file. The source remembers them.
const OPTIONS: [(&str, &str); 3] =
    [("zone", "Europe/Berlin"), ("missing", "0"), ("tolerance", "0.01")];

/// Each tries another rule.
const FILES: [(&str, &str); 5] = [
    ("first.csv", "Datum;Pegel;Wasser\n13.03.2026 00:00;0;7,1\n14.03.2026 00:00;1,2;250,75\n"),
    ("resaved.csv", "DATUM;PEGEL;Wasser\n13.03.2026 00:00;0;7,1\n14.03.2026 00:00;1,201;250,75\n"),
    ("ambiguous.csv", "Datum;Pegel;Wasser\n02.04.2026 00:00;1,5;7,3\n"),
    ("cut.csv", "Datum;Pegel;Wasser\n13.03.2026 00:00;1,1;7,1\n14.03.2026 00:00;1,2;25"),
    ("broken.csv", "Datum;Pegel\n13.03.2026 00:00;1,1\n"),
];

/// Each file, with the options to give for it.
fn files()
-> impl Iterator<Item = (&'static str, &'static str, &'static [(&'static str, &'static str)])> {
    let options = [&OPTIONS[..]].into_iter().chain(std::iter::repeat(&[][..]));
    FILES.into_iter().zip(options).map(|((name, text), options)| (name, text, options))
}

fn by_command(folder: &Folder) {
    for (name, text, options) in files() {
        folder.write(name, text);
        let flags = options.iter().map(|(name, value)| format!(" --{name}={value}"));
        folder.run(&format!("ingest {name} --source weir{}", flags.collect::<String>()));
    }
}

fn by_upload(folder: &Folder) {
    let (_server, address) = Running::server(folder, "127.0.0.1:0");
    for (name, text, options) in files() {
        let query: String =
            options.iter().map(|(name, value)| format!("&{name}={value}")).collect();
        let mut connection = TcpStream::connect(&address).unwrap();
        let head = format!("Host: localhost\r\nContent-Length: {}", text.len());
        write!(
            connection,
            "POST /v1/files?source=weir&label={name}{query} HTTP/1.0\r\n{head}\r\n\r\n{text}"
        )
        .unwrap();
        let answer = std::io::read_to_string(connection).unwrap();
        assert!(answer.starts_with("HTTP/1.0 200"), "{answer}");
    }
}

fn by_watching(folder: &Folder) {
    let options: String =
        OPTIONS.iter().map(|(name, value)| format!("{name} = '{value}'\n")).collect();
    folder.write(
        "thalweg.toml",
        &format!("[[source]]\nname = 'weir'\npath = 'in/*'\nsettle = '0s'\n{options}"),
    );
    fs::create_dir(folder.0.path().join("in")).unwrap();
    for ((name, text, _), second) in files().zip(1..) {
        folder.write(&format!("in/{name}"), text);
        let file = fs::File::options().write(true).open(folder.0.path().join("in").join(name));
        file.unwrap()
            .set_modified(std::time::UNIX_EPOCH + std::time::Duration::from_secs(second))
            .unwrap();
    }
    Running::server(folder, "127.0.0.1:0").0.says("refused \"broken.csv\"");
}

async fn open(folder: &Folder) -> thalweg::Database {
    thalweg::open(folder.0.path().join("thalweg.db").to_str().unwrap()).await.unwrap()
}

fn by_the_facade(folder: &Folder) {
    futures::executor::block_on(async {
        let target = open(folder).await.target();
        for (name, text, given) in files() {
            let mut options = FileOptions::default();
            options.source = Some("weir".into());
            given.iter().for_each(|(name, value)| options.set(name, value).unwrap());
            ingest_file(&*target, File::new(name, text.as_bytes()), &options).await.unwrap();
        }
    });
}

/// All that is stored, but for when and by whom.
async fn contents(folder: &Folder) -> Value {
    let database = open(folder).await;
    let target = database.target();
    let mut passes = target.passes("weir", 0, 99).await.unwrap();
    for pass in &mut passes {
        pass.at = Default::default();
        (pass.author, pass.effective_at) = (None, None);
    }
    let events = database.log().read(Read::new(Pattern::all())).await.unwrap().events;
    let untimed = |event: &StreamEvent| {
        let mut payload: Value = event.payload_as().unwrap();
        payload.as_object_mut().unwrap().remove("at");
        payload
    };
    json!({
        "passes": passes,
        "settings": target.sources(&Pattern::all()).await.unwrap()[0].settings,
        "series": target.series(&Pattern::all()).await.unwrap(),
        "events": events.iter().map(untimed).collect::<Vec<_>>(),
        "readings": folder.ok("export --wide"),
    })
}

#[test]
fn the_same_files_give_the_same_store_whichever_way_they_come() {
    let [command, others @ ..] = [by_command, by_upload, by_watching, by_the_facade].map(|skin| {
        let folder = Folder::new();
        skin(&folder);
        futures::executor::block_on(contents(&folder))
    });
    let statuses = command["passes"].as_array().unwrap().iter().map(|pass| &pass["status"]);
    assert!(statuses.eq(["applied", "applied", "applied", "refused"].iter()), "{command}");
    assert_eq!(
        command["readings"],
        "time,weir/Pegel,weir/Wasser\n2026-03-12T23:00:00Z,1.1,7.1\n\
         2026-03-13T23:00:00Z,1.2,250.75\n2026-04-01T22:00:00Z,1.5,7.3\n"
    );
    for other in others {
        assert_eq!(other, command);
    }
}
