//! A shop that stores an order and queues its email in one transaction, so that no crash can part the two.
//!
//! ```console
//! $ cargo run -p shop -- /tmp/shop 127.0.0.1:3000
//! $ curl 127.0.0.1:3000/orders --json '{"email": "buyer@example.org", "item": "rope"}'
//! $ cat /tmp/shop/order-1.eml
//! ```

use std::{path::PathBuf, time::Duration};

use anyhow::{Result, bail};
use axum::{Json, Router, extract::State, http::StatusCode, routing::post};
use serde::{Deserialize, Serialize};
use sqlx::{SqlitePool, sqlite::SqliteConnectOptions};
use thalweg_feed::{Failure, FeedSection, Job, Pipeline, job_fn};
use thalweg_log::Start;
use thalweg_routes::{Route, Routes, StoreRoutes};
use tokio::{net::TcpListener, signal::ctrl_c};
use tower::ServiceBuilder;

#[derive(Deserialize)]
struct Order {
    email: String,
    item: String,
}

#[derive(Serialize, Deserialize)]
struct Placed {
    order: i64,
    email: String,
    item: String,
}

async fn place(pool: &SqlitePool, Order { email, item }: Order) -> Result<i64> {
    let mut transaction = pool.begin_with("BEGIN IMMEDIATE").await?;
    let order = sqlx::query_scalar("INSERT INTO orders (email, item) VALUES (?, ?) RETURNING id")
        .bind(&email)
        .bind(&item)
        .fetch_one(&mut *transaction)
        .await?;
    let placed = Placed { order, email, item };
    sqlx::query("INSERT INTO thalweg_outbox (stream, payload) VALUES ('orders/placed', ?)")
        .bind(serde_json::to_string(&placed)?)
        .execute(&mut *transaction)
        .await?;
    transaction.commit().await?;
    Ok(order)
}

async fn post_order(
    State(pool): State<SqlitePool>,
    Json(order): Json<Order>,
) -> Result<Json<i64>, StatusCode> {
    place(&pool, order).await.map(Json).map_err(|error| {
        eprintln!("cannot place an order: {error:#}");
        StatusCode::INTERNAL_SERVER_ERROR
    })
}

/// A job may run twice, so its file is named for the order. A mail service takes an idempotency key for that.
async fn send_email(job: Job<Placed>, spool: PathBuf) -> Result<(), Failure> {
    let Placed { order, email, item } = &job.args;
    if !email.contains('@') || email.contains(char::is_control) {
        return Err(Failure::give_up(format_args!("{email:?} is no address")));
    }
    let message = format!("To: {email}\n\nYour {item} is on its way.\n");
    Ok(tokio::fs::write(spool.join(format!("order-{order}.eml")), message).await?)
}

#[tokio::main]
async fn main() -> Result<()> {
    tracing_subscriber::fmt().with_writer(std::io::stderr).init();
    let [_, folder, address] = &std::env::args().collect::<Vec<_>>()[..] else {
        bail!("usage: shop FOLDER HOST:PORT");
    };
    let folder = PathBuf::from(folder);
    std::fs::create_dir_all(&folder)?;

    // Thalweg opens the file first, since it makes the outbox.
    let store = thalweg_sqlite::Options::new().share(true).open(folder.join("shop.db"))?;
    let pool =
        SqlitePool::connect_with(SqliteConnectOptions::new().filename(folder.join("shop.db")))
            .await?;
    let schema =
        "CREATE TABLE IF NOT EXISTS orders (id INTEGER PRIMARY KEY, email TEXT, item TEXT)";
    sqlx::query(schema).execute(&pool).await?;

    let routes = StoreRoutes::new(store.clone(), store);
    routes.add(Route::new("confirm", "orders/placed".parse()?, "emails"), Start::BEGINNING).await?;
    let mut section = FeedSection::new("sqlite");
    section.lease = Duration::from_secs(2);
    let mailer = ServiceBuilder::new()
        .rate_limit(100, Duration::from_secs(1))
        .timeout(Duration::from_secs(10))
        .service(job_fn(folder, send_email));
    let pipeline = Pipeline::serve("emails", section, mailer);

    let listener = TcpListener::bind(address).await?;
    println!("listening on {}", listener.local_addr()?);
    let app = Router::new().route("/orders", post(post_order)).with_state(pool);
    let stop = || async { _ = ctrl_c().await };
    let worker = routes.worker("emails")?;
    tokio::try_join!(
        async { anyhow::Ok(axum::serve(listener, app).with_graceful_shutdown(stop()).await?) },
        async { anyhow::Ok(worker.run(pipeline, stop(), |error| eprintln!("{error}")).await?) },
    )?;
    Ok(())
}
