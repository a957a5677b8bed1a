// Something for a C++ compiler to work on.
#include <map>
#include <regex>
#include <string>

int count_words(const std::string &text)
{
	std::regex word("\\w+");
	std::map<std::string, int> counts;

	for (std::sregex_iterator at(text.begin(), text.end(), word), end; at != end; ++at)
		counts[at->str()]++;
	return counts.size();
}
