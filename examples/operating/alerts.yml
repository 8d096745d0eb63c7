# Prometheus rules: see docs/monitoring.md. Servers that share a store report the same campaigns, hence `max`.
groups:
  - name: bidwell
    rules:
      - alert: BidwellUnderDelivery
        expr: |
          max by (campaign) (
            bidwell_campaign_paced_spend / bidwell_campaign_expected_spend < 0.8
            and bidwell_campaign_projected_spend < 0.9 * bidwell_campaign_budget
            and bidwell_campaign_running == 1
          )
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.campaign }} has spent {{ $value | humanizePercentage }} of what it should have by now."

      - alert: BidwellWinsWithoutBills
        expr: |
          max by (campaign) (increase(bidwell_campaign_funnel_total{stage="wins"}[1h])) >= 20
          and max by (campaign) (increase(bidwell_campaign_funnel_total{stage="bills"}[1h])) == 0
        for: 30m # An exchange may take this long to bill.
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.campaign }} wins and gets no bills. Check the exchange's book_on."

      - alert: BidwellSilentConversions
        expr: |
          max by (campaign) (increase(bidwell_campaign_funnel_total{stage="conversions"}[6h])) == 0
          and
            max by (campaign) (increase(bidwell_campaign_funnel_total{stage="bills"}[6h]))
            * max by (campaign) (increase(bidwell_campaign_funnel_total{stage="conversions"}[7d]))
            / max by (campaign) (increase(bidwell_campaign_funnel_total{stage="bills"}[7d]))
          >= 10
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.campaign }} still spends, but its conversions have stopped. Check the shop's postbacks."

      - alert: BidwellOverspend
        expr: max by (campaign) (bidwell_campaign_overspend) > 0
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.campaign }} is over its budget."

      - alert: BidwellAlert
        expr: max by (kind, subject) (bidwell_alerts{kind!="reload"}) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.kind }} on {{ $labels.subject }}: bidwell status says what to do."

      - alert: BidwellReloadRefused
        expr: bidwell_reload_refused > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} refused its settings file, and runs on the old settings."

      - alert: BidwellStoreDown
        expr: bidwell_store_up == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} cannot reach its store, and has stopped bidding."

      - alert: BidwellDown
        expr: up{job="bidwell"} == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} does not answer."
