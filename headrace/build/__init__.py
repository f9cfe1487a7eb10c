"""Plans, runs and records dbt builds."""
