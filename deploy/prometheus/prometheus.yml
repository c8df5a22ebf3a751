# Scrapes every line that `sortline install` has installed on this host. See docs/monitoring.md.
global:
  evaluation_interval: 5s

rule_files:
  - sortline.rules.yml

scrape_configs:
  - job_name: sortline
    scrape_interval: 5s
    file_sd_configs:
      - files:
          - /etc/sortline/targets/*.json
