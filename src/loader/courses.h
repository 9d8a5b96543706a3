#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/lazy.h"
#include "loader/course.h"
#include "loader/state.h"

namespace recordmill {

/// The courses that one loader can take: its own, and those that saved states lead to, which may be
/// of order version 1 or in other chunks. Thread-safe.
class Courses {
 public:
  using CoursePtr = std::shared_ptr<const Course>;

  /// Where a state leads.
  struct Resumption {
    Bookmark at;
    CoursePtr course;  ///< For the epoch of `at`.
    CoursePtr later;   ///< For any other.
  };

  /// No weights: one part, unmixed.
  Courses(std::vector<SourcePtr> parts, std::vector<uint64_t> weights, int64_t total,
          MixedColumns columns, const LoaderOptions& options);
  /// For the same data and options on another rank. It measures no lengths again.
  Courses(const Courses& other, int64_t rank, int64_t world_size);

  /// That of a loader that has loaded no state.
  const CoursePtr& fresh() const { return fresh_; }

  /// Throws, naming the difference, unless the state belongs to these records and these options.
  Resumption Resume(const std::string& state) const;
  /// The start of a new epoch, in which each source that the state has too goes on where it was.
  Resumption Remix(const std::string& state) const;

 private:
  CoursePtr MakeFresh(const LoaderOptions& options, Course::Lengths lengths) const;
  /// What `fresh()` would be with order=1.
  const Course& Version1() const;
  /// These two give the course whose chunks are those that the state was saved with.
  Course InVersion1Chunks(const SavedState& saved) const;
  Course InVersion2Chunks(const SavedState& saved) const;

  std::vector<SourcePtr> parts_;            // As they were given.
  std::shared_ptr<const LoaderData> data_;  // In version 2, under ChunkRules::kLargePieces.
  CoursePtr fresh_;
  Lazy<Course> version1_;
};

}  // namespace recordmill
