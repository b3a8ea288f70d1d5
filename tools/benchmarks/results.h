#pragma once

#include <optional>
#include <string>
#include <vector>

namespace jvmbpf::bench {

// One measurement of one row.
struct Reading {
  std::string row;
  double value = 0;
  std::string unit;
  std::optional<double> complete_percent{};
  std::string baseline{};  // The row that this one is given as a ratio of.
};

// What one benchmark found.
class Results {
 public:
  void add(const Reading& reading);
  [[nodiscard]] double median(const std::string& row) const;
  // A row's median over its baseline's.
  [[nodiscard]] double ratio(const std::string& row) const;

  void require_at_most(const std::string& what, double value, double limit);
  // Likewise, for a row's median.
  void require_at_most(const std::string& row, double limit);

  [[nodiscard]] bool all_met() const;
  [[nodiscard]] std::string markdown() const;
  [[nodiscard]] std::string json() const;

 private:
  struct Row {
    std::string name, unit, baseline;
    std::vector<double> values, complete_percents;
  };
  struct Target {
    std::string what;
    double value, limit;
    [[nodiscard]] bool met() const { return value <= limit; }
  };
  [[nodiscard]] const Row& find(const std::string& row) const;

  std::vector<Row> rows_;
  std::vector<Target> targets_;
};

}  // namespace jvmbpf::bench
