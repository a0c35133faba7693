use super::*;

#[test]
fn a_mistake_names_its_line_and_the_nearest_key_and_shows_no_secret() {
    let url = "[[source]]\nname = 'a'\nurl = 'https://me:hunter2@h/'\n";
    let hook = "[[webhook]]\nurl = 'https://h/hunter2'\n";
    for (start, rest, line, cause) in [
        ("", "[[sources]]", 1, "did you mean `source`?"),
        ("", "[[webhooks]]", 1, "did you mean `webhook`?"),
        (url, "evry = '1h'", 4, "did you mean `every`?"),
        (url, "Expect_Every = '1h'", 4, "did you mean `expect_every`?"),
        (url, "max_loss = 1\nmax-loss = 2", 4, "given twice"),
        (url, "every = '0 0 * *'", 4, "every: "),
        (url, "settle = '1s'", 4, "`settle` has no use with `url`"),
        (url, "lookback = '3d'", 4, "that has no {from} or {to}"),
        (url, "headers = 'Authorization: hunter2'", 4, "it is a table"),
        (url, "headers = { 'Key: hunter2' = '' }", 4, "one word"),
        (url, "command = 'a'", 1, "both `url` and `command`"),
        (url, url, 4, "an earlier table"),
        ("[[source]]\n", "url = 'https://h/'", 1, "missing field `name`"),
        ("[[source]]\n", "url = 'ftp://me:hunter2@h/'", 2, "must begin with http"),
        ("[[source]]\n", "url = 'https://h/?k=hunter2&a={form}'", 2, "{form} means nothing"),
        ("[[source]]\n", "sql = 'SELECT 1'", 1, "missing field `from`"),
        (
            "[[source]]\n",
            "from = 'mysql://me:hunter2@h'\nsql = 'SELECT 1'",
            3,
            "a `command` can reach others",
        ),
        ("[[source]]\n", "command = 'get -p hunter2'", 2, "a list of words"),
        ("[[source]]\n", "path = '{station}/*.csv'", 2, "only {source}"),
        ("[[source]]\n", "path = '{source}/*.csv'\nname = 'a'", 1, "`name` must hold {source}"),
        (hook, "secret = 'hunter2!'", 3, "must be base64"),
        (hook, "template = '{text: {message}}'", 3, "must be JSON"),
        (hook, "patern = 'a'", 3, "did you mean `pattern`?"),
        (hook, hook, 3, "a `name` of its own"),
        ("[[worker]]\n", "feed = 'a'\ncommand = 'b'\nconcurrency = 0", 1, "at least 1"),
    ] {
        let error = Config::parse(&format!("{start}{rest}"), "t.toml").unwrap_err().to_string();
        let is_right =
            error.starts_with(&format!("t.toml, line {line}: ")) && error.contains(cause);
        assert!(is_right && !error.contains("hunter2"), "{rest}: {error}");
    }
}

#[test]
fn only_a_check_needs_the_secrets() {
    let config =
        Config::parse("[[source]]\nname = 'a'\nurl = '${THALWEG_TEST_UNSET}'", "t.toml").unwrap();
    assert_eq!(
        config.check().unwrap_err().to_string(),
        "source \"a\": the variable THALWEG_TEST_UNSET is not set, or is empty"
    );
}
