//! The variables of libpq, which only a process of its own can be given.
#![cfg(unix)]

use thalweg_test_servers::Postgres;

use crate::*;

#[test]
#[ignore = "needs PostgreSQL"]
fn the_variables_of_libpq_fill_in_what_a_url_leaves_out() {
    let server = Postgres::shared();
    let folder = Folder::new();
    let port = server.address().port().to_string();
    // `~` stands for the port. The server names the database that it was asked for and does not have.
    for (url, variables, cause) in [
        ("thalweg@127.0.0.1:~", "PGDATABASE=river", "database \"river\""),
        ("thalweg@127.0.0.1:~/weir", "PGDATABASE=river", "database \"weir\""),
        ("thalweg@127.0.0.1/weir", "PGPORT=~", "database \"weir\""),
        ("thalweg@127.0.0.1:~/weir", "PGPORT=none PGHOST=/none PGUSER=none", "database \"weir\""),
        ("thalweg@127.0.0.1/weir?port=~&dbname=it%27s%20%5C", "", "database \"it's \\\""),
        ("", "PGHOST=127.0.0.1 PGPORT=~ PGUSER=thalweg PGDATABASE=river", "database \"river\""),
        ("thalweg@:~/weir", "PGHOSTADDR=127.0.0.1", "database \"weir\""),
        ("thalweg@127.0.0.1:~/postgres", "PGOPTIONS=--no_such=1", "no_such"),
        ("thalweg@127.0.0.1:~/postgres", "PGTARGETSESSIONATTRS=read-only", "not read only"),
        ("thalweg@127.0.0.1:~/postgres", "PGPASSFILE=/etc/passwd", "give it mode 600"),
        ("thalweg@127.0.0.1:~", "PGSERVICE=river", "PGSERVICE"),
        ("thalweg@127.0.0.1:~/weir", "PGSERVICE=river", "database \"weir\""),
        ("thalweg@127.0.0.1:~/postgres", "PGREQUIRESSL=1", "does not support TLS"),
        ("thalweg@127.0.0.1:~/postgres", "PGGSSENCMODE=require", "PGGSSENCMODE"),
        ("thalweg@127.0.0.1:~/postgres", "PGSSLCRL=revoked.pem", "PGSSLCRL"),
    ] {
        let mut command =
            folder.command(&format!("streams --db postgres://{}", url.replace('~', &port)));
        let variables = variables.replace('~', &port);
        command.env_clear().envs(variables.split(' ').filter_map(|pair| pair.split_once('=')));
        let said = String::from_utf8(command.output().unwrap().stderr).unwrap();
        assert!(said.contains(cause), "{url} with {variables}: {said}");
    }
}
