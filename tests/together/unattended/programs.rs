use super::*;

fn script(text: &str) -> String {
    format!("command = ['sh', '-c', '''{text}''']\ntimeout = '1s'\nmax_size = 10_000\n")
}

#[tokio::test]
async fn only_the_output_of_a_program_that_succeeds_is_a_pass() {
    let station = Station::new();
    std::fs::write(station.site.path("weir.csv"), FILE).unwrap();
    for (keys, cause) in [
        (script("cat weir.csv; echo no route >&2; exit 7"), "sh failed (exit status: 7): no route"),
        (script("cat weir.csv; kill -9 $$"), "signal: 9"),
        (script("cat weir.csv; exec sleep 600"), "longer than 1s"),
        (script("cat weir.csv; yes"), "over the limit of 10000 bytes"),
        (script("echo 'Login failed, try again'"), "it is no table"),
        (
            script("echo no --password hunter22 at ftp://me:swordfish@h >&2; false"),
            "no --password [secret] at ftp://me:[secret]@h",
        ),
        ("command = './absent'".to_owned(), "cannot start absent"),
    ] {
        station.fails(&keys, cause).await;
    }
    assert_eq!(station.values("weir/v").await, [0.0; 0]);

    let late_rows =
        "head -n 2 weir.csv; { sleep 0.2; tail -n 2 weir.csv; } & echo {from:%F} ${0} > asked";
    assert_eq!(
        station.poll(&(script(late_rows) + "since = '2020-02-03'")).await,
        "applied +3 ~0 -0"
    );
    assert_eq!(std::fs::read_to_string(station.site.path("asked")).unwrap(), "2020-02-03 sh\n");
}
