#!/usr/bin/env bash
# Publishes a question, and prints its record from whichever route topic gets it.
#
#   examples/clients/kcat.sh [BROKERS [TOPIC_PREFIX]]
set -euo pipefail
brokers=${1:-127.0.0.1:9092}
prefix=${2:-askroute}
id=kcat-$(date +%s%N)

echo '{"type":"question","question_id":"'"$id"'","title":"Which tent do you like best, and why?"}' |
  kcat -P -b "$brokers" -t "$prefix.questions" -k "$id"

while ((SECONDS < 60)); do
  for route in users factual-qa; do
    # askroute writes in transactions. Without read_committed, a reader would act on aborted decisions too.
    kcat -C -b "$brokers" -t "$prefix.route.$route" -X isolation.level=read_committed -e -q | grep -F "\"$id\"" && exit
  done
  sleep 0.2
done
echo "No route came within a minute. Is askroute running?" >&2
exit 1
