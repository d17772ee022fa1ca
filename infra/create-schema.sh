# Makes Temporal's two databases, or brings them up to date.
set -eu
export SQL_PASSWORD="$POSTGRES_PWD"
for pair in temporal:temporal temporal_visibility:visibility; do
  tool="temporal-sql-tool --plugin postgres12 --ep $POSTGRES_SEEDS -p 5432 -u $POSTGRES_USER --db ${pair%:*}"
  $tool create
  $tool setup-schema -v 0.0
  $tool update-schema -d "/etc/temporal/schema/postgresql/v12/${pair#*:}/versioned"
done
