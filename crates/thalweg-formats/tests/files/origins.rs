use crate::*;

/// What a source objects to in a file with the `second` titles, after one with the `first`.
fn objections(first: &str, second: &str) -> String {
    let file = |titles: &str| format!("{titles}\n\ndate;stage\n2026-03-13;1.5\n2026-03-14;2.5\n");
    let source = Source::after(&file(first), json!({}));
    source
        .parse(file(second), json!({}))
        .unwrap()
        .into_pass(thalweg_formats::Window::File)
        .unwrap()
        .objections
        .join("; ")
}

#[test]
fn another_station_is_noticed_wherever_its_name_stands() {
    for titles in [
        "Station: @",
        "Station;@\nLatitude;47.1",
        "Station:;@",
        "Station:\n@",
        "Stationsname: @",
        "Stations_id = @",
        "Nom de la station;@",
        "Stationsnamn;Klimatnummer\n@;107420",
        "Station name;Station ID\n@;17",
        "Site;Elevation\n@;410",
        "Source;Location ID;State\nGrid;@;North",
        "Latitude;Longitude;Station\n47.1;8.3;@",
    ] {
        let [weir, mill] = ["Weir", "Mill"].map(|name| titles.replace('@', name));
        let said = objections(&weir, &mill);
        assert!(said.contains("is \"Mill\"") && said.contains("was \"Weir\""), "{titles}: {said}");
        assert_eq!(objections(&weir, &weir), "", "{titles}");
    }
}

#[test]
fn titles_that_differ_in_other_things_are_from_the_same_place() {
    for titles in [
        "Station;Weir\nRows;@",
        "Station;Elevation\nWeir;@",
        "Stations: @",
        "Pegel: @",
        "Site;Well\nRows;@",
        "Report number: @",
    ] {
        assert_eq!(
            objections(&titles.replace('@', "410"), &titles.replace('@', "411")),
            "",
            "{titles}"
        );
    }
}

/// The objections to a second file, and its warnings.
fn verdict(first: &str, second: &str, with: Value) -> (String, String) {
    let parsed = Source::after(first, with).parse(second, json!({})).unwrap();
    let warnings = parsed.warnings.join("; ");
    (parsed.into_pass(thalweg_formats::Window::File).unwrap().objections.join("; "), warnings)
}

#[test]
fn a_column_of_any_name_shows_another_place_if_the_values_differ_too() {
    let file = |area, month, [first, second]: [f64; 2]| {
        format!(
            "Gebiet,date,load\n{area},2026-{month}-13,{first}\n{area},2026-{month}-14,{second}\n"
        )
    };
    let north = file("north", "03", [141.0, 143.0]);
    let next = |second: String| verdict(&north, &second, json!({}));
    let (objection, _) = next(file("south", "03", [152.0, 139.0]));
    assert!(objection.contains(r#""Gebiet" is "south""#) && objection.contains("most values"));

    let nothing = (String::new(), String::new());
    assert_eq!(next(file("north", "03", [152.0, 139.0])), nothing);
    assert_eq!(next(file("renamed", "03", [141.0, 143.0])), nothing);
    let (objection, warning) = next(file("south", "04", [152.0, 139.0]));
    assert!(objection.is_empty() && warning.contains(r#"was "north""#), "{warning}");
    let south = file("south", "03", [152.0, 139.0]);
    assert_eq!(verdict(&north, &south, json!({"site": "none"})), nothing);
}

#[test]
fn another_place_shows_beside_constant_series_and_under_a_site() {
    let wide = |area, t| {
        format!("Gebiet,date,a,b,c,t\n{area},2026-03-13,1,2,3,{t}\n{area},2026-03-14,1,2,3,1{t}\n")
    };
    let long = |area, t| format!("Gebiet,date,parameter,value\n{area},2026-03-13,t,{t}\n");
    let placed = |latitude, t| format!("date,latitude,t\n2026-03-13,{latitude},{t}\n");
    for (first, second, with) in [
        (wide("north", 5), wide("south", 6), json!({})),
        (long("north", 5), long("south", 6), json!({"site": "parameter"})),
        (placed(47.0, 5), placed(47.5, 6), json!({"value": ["t"]})),
    ] {
        assert!(verdict(&first, &second, with).0.contains("most values"), "{second}");
    }
}

#[test]
fn a_sign_that_has_changed_once_or_tells_of_an_edition_is_not_used() {
    let file = |name, text, day, value| format!("{name},date,t\n{text},2026-03-{day},{value}\n");
    let source = Source::after(&file("sky", "clear", 13, 5), json!({}));
    assert_eq!(source.ingest(file("sky", "dull", 14, 6), json!({})).warnings.len(), 1);
    let third = source.parse(file("sky", "clear", 14, 7), json!({})).unwrap();
    assert!(third.warnings.is_empty());
    assert!(third.into_pass(thalweg_formats::Window::File).unwrap().objections.is_empty());

    for (name, [before, now]) in
        [("run", ["am", "pm"]), ("kind", ["provisional", "final"]), ("on", ["true", "false"])]
    {
        let said = verdict(&file(name, before, 13, 5), &file(name, now, 13, 6), json!({}));
        assert_eq!(said, Default::default(), "{name}");
    }
}

#[test]
fn coordinates_above_the_header_show_another_place() {
    for titles in ["Latitude: @\nLongitude: 8.0", "latitude,longitude\n@,8.0"] {
        let file = |latitude, value| {
            format!(
                "{}\n\ndate,t\n2026-03-13,{value}\n2026-03-14,{value}\n",
                titles.replace('@', latitude)
            )
        };
        let objection = |second: String| verdict(&file("45.0", 5.1), &second, json!({})).0;
        assert!(objection(file("52.3", 5.9)).contains(r#""latitude" is "52.3""#), "{titles}");
        assert_eq!(objection(file("45.001", 5.9)), "");
        assert_eq!(objection(file("52.3", 5.1)), "");
    }
}

#[test]
fn blocks_of_rows_that_cover_one_period_are_of_different_things() {
    let rows = [
        "heart,2026-03-13,61",
        "heart,2026-03-15,64",
        "breath,2026-03-14,14",
        "breath,2026-03-16,15",
    ];
    let file =
        |order: [usize; 4]| format!("type,date,value\n{}\n", order.map(|at| rows[at]).join("\n"));
    assert_error(read(file([0, 1, 2, 3])), &["\"heart\" and \"breath\"", "--site \"type\""]);
    assert!(read_with(file([0, 1, 2, 3]), json!({"site": "type"})).starts_with("heart/value:"));
    let one_series = "value: 03-13T00:00=61 03-14T00:00=14 03-15T00:00=64 03-16T00:00=15";
    assert_eq!(read_with(file([0, 1, 2, 3]), json!({"site": "none"})), one_series);
    // In the order of time, the column may as well be the weather.
    assert_eq!(read(file([0, 2, 1, 3])), one_series);
}

#[test]
fn a_station_is_known_under_its_name_in_other_languages() {
    for name in ["NUM_POSTE", "code_station", "meternummer", "MEETPUNT_IDENTIFICATIE", "EAN"] {
        let file = |number| format!("{name},date,rain\n{number},2026-03-13,1.5\n");
        assert_eq!(read(file(1001)), "rain: 03-13T00:00=1.5", "{name}");
        assert_error(
            Source::after(&file(1001), json!({})).read(file(1002)),
            &[name, "earlier files"],
        );
    }
}

#[test]
fn the_end_of_an_interval_is_not_offered_as_a_site() {
    let total =
        "from;to;kWh\n2026-03-13;2026-03-14;4\n2026-03-14;2026-03-15;5\n2026-03-13;2026-03-15;9\n";
    let said = read(total);
    assert!(said.contains("--duplicates") && !said.contains("--site"), "{said}");
}
